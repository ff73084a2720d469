package cluster

import (
	"slices"
	"time"
)

const (
	// TickInterval is how often Liveness.Tick should be called.
	TickInterval = 250 * time.Millisecond
	// LeaseTime is how long a member serves from sending a heartbeat that it
	// read back, or a ping that every member answered.
	LeaseTime = 5 * time.Second
	// EvictionTime is how long a member may be silent both in the log and on the link.
	EvictionTime = 7 * time.Second

	heartbeatInterval = time.Second
	pingInterval      = 500 * time.Millisecond
	// recentTime is how long a heartbeat or a ping shows that its path works.
	recentTime = 2 * time.Second
	// maxTickGap is the most that one tick counts: a member that was frozen
	// must not blame the others for the time that it missed.
	maxTickGap = 2 * TickInterval
	// strandedTime is how long a member may lack the log while a peer has it.
	strandedTime = 5 * time.Second
	// A member that cannot reach most of the others leaves after minorityTime,
	// so it is gone before estrangedTime makes the younger of each pair leave.
	minorityTime  = 5 * time.Second
	estrangedTime = 6500 * time.Millisecond
)

// Instant is a reading of one member's monotonic clock.
type Instant = time.Duration

// Ping asks a peer to hold off evicting its sender.
type Ping struct {
	SentAt Instant
	// HasLog says that the sender's heartbeats are coming back.
	HasLog bool
}

// Pong answers a Ping.
type Pong struct {
	PingSentAt Instant
	// Newest is the seniority of the youngest member that the answerer has known.
	Newest uint64
}

// Eviction is to be appended to the log. A heartbeat newer than
// LastHeartbeat must void it, unless it is Certain.
type Eviction struct {
	Member        ID
	LastHeartbeat uint64
	Certain       bool
}

// Resignation says why a member must leave. It is empty if it need not.
type Resignation string

// The reasons to resign.
const (
	Stranded  Resignation = "other members can reach the store and this one cannot"
	Minority  Resignation = "this member cannot reach most of the others"
	Estranged Resignation = "this member cannot reach an older one"
)

// Duties is the work that a tick gives its caller.
type Duties struct {
	// Heartbeat asks for one to be appended, and ReadBack to be called when it is applied.
	Heartbeat bool
	// Ping, if not nil, goes to every peer.
	Ping      *Ping
	Evictions []Eviction
	// Resign is given once. The lease has then ended for good.
	Resign Resignation
}

// Liveness is one member's judgement of itself and its peers. It has no clock,
// goroutine or I/O of its own, and is not safe for concurrent use.
//
// It keeps one promise: a member's lease has ended before its eviction takes
// effect. The exception is a group that is cut off together from both the log
// and a newcomer, which it cannot tell from an outage of the store.
type Liveness struct {
	seniority, newest uint64
	peers             []*standing
	leaseEnd          Instant
	resigned          bool

	tickedAt, pingedAt Instant
	heartbeatSentAt    Instant
	heartbeatPending   bool
	readBackAt         Instant
	stranded           time.Duration
}

// standing is what is known of one peer. Its durations count only time in
// which this member ran and had the log.
type standing struct {
	id            ID
	older         bool
	lastHeartbeat uint64
	logSilence    time.Duration // Since its last heartbeat.
	silence       time.Duration // Since its last heartbeat or answered ping.
	estranged     time.Duration // Since its last pong, while it was alive in the log.

	answeredUpTo Instant // When the latest ping that it answered was sent.
	hasLogUntil  Instant
	met          bool // It has pinged, so it knows this member.
	condemned    bool
	vanished     bool
}

// NewLiveness starts with a member's own join, which counts as a heartbeat.
// Seniority counts joins: the higher, the younger the member.
func NewLiveness(seniority uint64, joinSentAt, now Instant) *Liveness {
	l := &Liveness{seniority: seniority, newest: seniority, tickedAt: now, pingedAt: now - pingInterval, heartbeatSentAt: joinSentAt}
	l.ReadBack(now)
	return l
}

// LeaseEnd is the instant until which this member may serve.
func (l *Liveness) LeaseEnd() Instant {
	if l.resigned {
		return 0
	}
	return l.leaseEnd
}

func (l *Liveness) peer(id ID) *standing {
	for _, peer := range l.peers {
		if peer.id == id {
			return peer
		}
	}
	return nil
}

// Seen takes a peer's join or heartbeat from the log.
func (l *Liveness) Seen(id ID, seniority, heartbeat uint64) {
	peer := l.peer(id)
	if peer == nil {
		l.peers = append(l.peers, &standing{id: id, older: seniority < l.seniority, lastHeartbeat: heartbeat})
		l.newest = max(l.newest, seniority)
	} else if heartbeat != peer.lastHeartbeat {
		// This voids any eviction on its way, so the peer may be answered again.
		peer.lastHeartbeat, peer.logSilence, peer.silence, peer.condemned = heartbeat, 0, 0, false
	}
}

// Removed takes a peer's departure from the log.
func (l *Liveness) Removed(id ID) {
	l.peers = slices.DeleteFunc(l.peers, func(peer *standing) bool { return peer.id == id })
}

// ReadBack reports that this member's heartbeat was applied while it was a member.
func (l *Liveness) ReadBack(now Instant) {
	l.heartbeatPending, l.readBackAt, l.stranded = false, now, 0
	l.leaseEnd = max(l.leaseEnd, l.heartbeatSentAt+LeaseTime)
}

// Vanished takes proof that a peer has stopped serving for good. It returns
// the eviction to append, the first time only.
func (l *Liveness) Vanished(id ID) (Eviction, bool) {
	peer := l.peer(id)
	if peer == nil || peer.vanished || l.resigned {
		return Eviction{}, false
	}
	peer.vanished = true
	return Eviction{Member: id, LastHeartbeat: peer.lastHeartbeat, Certain: true}, true
}

// Pinged returns the answer to a ping, if it deserves one.
func (l *Liveness) Pinged(from ID, ping Ping, now Instant) (Pong, bool) {
	peer := l.peer(from)
	if peer == nil || peer.condemned || peer.vanished {
		return Pong{}, false
	}
	if !peer.met {
		l.meet(peer)
	}
	peer.silence, peer.hasLogUntil = 0, 0
	if ping.HasLog {
		peer.hasLogUntil = now + recentTime
	}
	return Pong{PingSentAt: ping.SentAt, Newest: l.newest}, true
}

// meet notes that a peer knows this member. Until now an older one may have
// renewed the leases of others that do not, so their time starts again.
func (l *Liveness) meet(peer *standing) {
	peer.met = true
	for _, other := range l.peers {
		if !other.met && peer.older && other.older {
			other.silence = 0
		}
	}
}

// Ponged takes a peer's answer.
func (l *Liveness) Ponged(from ID, pong Pong, now Instant) {
	peer := l.peer(from)
	if peer == nil {
		return
	}
	peer.estranged = 0
	if pong.Newest > l.newest || now >= l.leaseEnd {
		return // There is, or may be, a member that was not asked.
	}
	peer.answeredUpTo = max(peer.answeredUpTo, pong.PingSentAt)
	answeredByAll := peer.answeredUpTo
	for _, other := range l.peers {
		answeredByAll = min(answeredByAll, other.answeredUpTo)
	}
	if answeredByAll > 0 {
		l.leaseEnd = max(l.leaseEnd, answeredByAll+LeaseTime)
	}
}

// Tick lets time pass.
func (l *Liveness) Tick(now Instant) Duties {
	if l.resigned {
		return Duties{}
	}
	elapsed := min(now-l.tickedAt, maxTickGap)
	l.tickedAt = now
	hasLog := now-l.readBackAt < recentTime

	var duties Duties
	if hasLog {
		duties.Evictions = l.judgePeers(elapsed)
	} else if slices.ContainsFunc(l.peers, func(peer *standing) bool { return now < peer.hasLogUntil }) {
		l.stranded += elapsed
	}
	if reason := l.reasonToResign(); reason != "" {
		l.resigned = true
		return Duties{Resign: reason}
	}
	if !l.heartbeatPending && due(l.heartbeatSentAt, heartbeatInterval, now) {
		l.heartbeatPending, l.heartbeatSentAt, duties.Heartbeat = true, now, true
	}
	if due(l.pingedAt, pingInterval, now) {
		l.pingedAt, duties.Ping = now, &Ping{SentAt: now, HasLog: hasLog}
	}
	return duties
}

// due rounds to the nearest tick, so that jitter does not cost a whole one.
func due(last Instant, interval time.Duration, now Instant) bool {
	return now-last >= interval-TickInterval/2
}

func (l *Liveness) judgePeers(elapsed time.Duration) (evictions []Eviction) {
	for _, peer := range l.peers {
		peer.silence += elapsed
		peer.logSilence += elapsed
		if peer.logSilence < recentTime {
			peer.estranged += elapsed
		}
		if peer.silence >= EvictionTime && !peer.condemned {
			peer.condemned = true
			evictions = append(evictions, Eviction{Member: peer.id, LastHeartbeat: peer.lastHeartbeat})
		}
	}
	return evictions
}

func (l *Liveness) reasonToResign() Resignation {
	if l.stranded >= strandedTime {
		return Stranded
	}
	unreachable, alive := 0, 1
	for _, peer := range l.peers {
		if peer.vanished || peer.logSilence >= recentTime {
			continue
		}
		alive++
		if peer.estranged >= minorityTime {
			unreachable++
		}
		if peer.estranged >= estrangedTime && peer.older {
			return Estranged
		}
	}
	if 2*unreachable > alive {
		return Minority
	}
	return ""
}
