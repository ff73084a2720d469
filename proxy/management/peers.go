package management

import (
	"context"
	"encoding/json"
	"fmt"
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

// nodeNames gives each replica a name of its own. Those on one machine have the
// same by default, so all but the oldest get the number of their join.
func nodeNames(view *topology.View) map[topology.MemberID]string {
	names, taken := map[topology.MemberID]string{}, map[string]bool{}
	for _, member := range view.Members() {
		name := member.Name
		if taken[name] {
			name = fmt.Sprintf("%s-%d", name, member.Seniority)
		}
		names[member.ID], taken[name] = name, true
	}
	return names
}

// nodeName is empty for a replica that has gone.
func (c *call) nodeName(id topology.MemberID) string {
	if c.nodeNames == nil {
		c.nodeNames = nodeNames(c.view)
	}
	return c.nodeNames[id]
}

func (a *API) ownName() string {
	return nodeNames(a.config.Broker.View())[a.config.Broker.Plane().Self()]
}
