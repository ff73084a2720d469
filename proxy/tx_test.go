package proxy

import (
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/protocol"
)

func TestMethodDuringACommitIsRefusedAndNotCarriedOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	observer := r.connect()
	observer.Declare(quorumQueue("q"))
	r.store.Pause()
	for method, next := range map[codec.MethodID][]byte{
		codec.BasicPublishID: protocol.Message(1, "q", nil),
		codec.QueueDeleteID:  protocol.Frames(1, &codec.QueueDelete{Queue: "q"}),
	} {
		c := r.connect()
		c.Raw(protocol.Frames(1, &codec.TxSelect{}), protocol.Message(1, "q", nil), protocol.Frames(1, &codec.TxCommit{}), next)
		c.Want(&codec.TxSelectOK{})
		c.Want(closing(504, "unexpected command while processing 'tx.commit'", method))
	}
	r.store.Resume()
	observer.AwaitMessages("q", 2)
}

func TestRecoverDoesNotCommit(t *testing.T) {
	t.Parallel()
	c := newRig(t, Config{}).connect()
	queue := c.Declare(&codec.QueueDeclare{}).Queue
	c.Raw(protocol.Message(1, queue, []byte("old")), protocol.Frames(1, &codec.BasicGet{}))
	protocol.Expect[*codec.BasicGetOK](c)
	c.Body()
	c.Raw(protocol.Frames(1, &codec.TxSelect{}), protocol.Message(1, queue, []byte("new")),
		protocol.Frames(1, &codec.BasicRecover{Requeue: true}, &codec.TxRollback{}, &codec.BasicGet{}))
	c.Want(&codec.TxSelectOK{})
	c.Want(&codec.BasicRecoverOK{})
	c.Want(&codec.TxRollbackOK{})
	if got, body := protocol.Expect[*codec.BasicGetOK](c), c.Body(); !got.Redelivered || got.Messages != 0 || string(body) != "old" {
		t.Fatalf("got %+v, %q", got, body)
	}
}
