package management

import (
	"context"
	"encoding/json"
	"time"

	"github.com/lepusmq/lepus/mapping/topology"
)

// PeerTimeout is how long the other replicas have to tell what only they know.
const PeerTimeout = 5 * time.Second

// service is a question that each replica answers for itself, in JSON.
type service[Question, Answer any] struct{ name string }

var (
	clientsService = service[clientQuery, []client]{"management.clients"}
	closeService   = service[closeOrder, int]{"management.close"}
	stateService   = service[struct{}, *replicaState]{"management.state"}
)

func (a *API) answerPeers() {
	clientsService.answer(a, a.localClients)
	closeService.answer(a, a.closeLocal)
	stateService.answer(a, func(struct{}) *replicaState { return a.localState() })
}

func (s service[Question, Answer]) answer(a *API, local func(Question) Answer) {
	a.config.Broker.Plane().Handle(s.name, func(_ context.Context, request []byte) ([]byte, error) {
		var question Question
		if err := json.Unmarshal(request, &question); err != nil {
			return nil, err
		}
		return json.Marshal(local(question))
	})
}

// ask returns the answers that came in time, and an error if one did not.
func (s service[Question, Answer]) ask(c *call, question Question) (map[topology.MemberID]Answer, error) {
	request, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, PeerTimeout)
	defer cancel()
	replies, err := c.api.config.Broker.Plane().CallAll(ctx, s.name, request)
	answers := make(map[topology.MemberID]Answer, len(replies))
	for member, reply := range replies {
		var answer Answer
		if err := json.Unmarshal(reply, &answer); err != nil {
			return answers, err
		}
		answers[member] = answer
	}
	return answers, err
}

// nodeName is what the API calls a replica. It is empty for one that has gone.
func nodeName(view *topology.View, id topology.MemberID) string {
	if member := view.Member(id); member != nil {
		return member.Name
	}
	return ""
}

func (a *API) ownName() string {
	return nodeName(a.config.Broker.View(), a.config.Broker.Plane().Self())
}
