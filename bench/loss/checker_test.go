package loss

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/relay"
	"github.com/lepusmq/lepus/integration/testenv"
)

// These tests use RabbitMQ: a checker must first agree with a broker that is known to be right.
func TestMain(m *testing.M) { testenv.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func awaitProgress(t *testing.T, c *Checker) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, c.AwaitProgress(ctx, 200*time.Millisecond))
}

func TestSoundBrokerPassesThroughAPauseAndABrokenPath(t *testing.T) {
	t.Parallel()
	direct := testenv.Open(t, testenv.TargetRabbitMQ).AMQPURL()
	uri, err := amqp.ParseURI(direct)
	check(t, err)
	var valve relay.Valve
	path, err := relay.Start(relay.Config{
		Target: net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)),
		Valves: func(net.Addr) (*relay.Valve, *relay.Valve) { return &valve, nil },
	})
	check(t, err)
	defer path.Close()
	uri.Host, uri.Port = path.Addr().IP.String(), path.Addr().Port
	kinds := slices.DeleteFunc(slices.Clone(Kinds), func(kind Kind) bool { return kind == Delayed })
	c, err := Start(Config{URLs: []string{uri.String(), direct}, Kinds: kinds, Queues: 1})
	check(t, err)

	const pause = time.Second
	awaitProgress(t, c)
	valve.Shut()
	time.Sleep(pause)
	valve.Open()
	awaitProgress(t, c)
	awaitProgress(t, c)
	valve.Shut()
	time.Sleep(pause / 5)
	path.Close()
	awaitProgress(t, c)

	report, err := c.Finish()
	check(t, errors.Join(err, report.Err(false)))
	broken := slices.DeleteFunc(slices.Clone(report.Connections), func(c Connection) bool { return c.Broken == "" })
	if report.Nacked == 0 || report.Unknown == 0 || report.Repeated == 0 || len(broken) == 0 || Slowest(broken).LongestPause < pause/2 {
		t.Fatalf("the disturbance does not show:\n%v", report)
	}
}

func TestFaultsPlantedInAQueueAreCaught(t *testing.T) {
	t.Parallel()
	url := testenv.Open(t, testenv.TargetRabbitMQ).AMQPURL()
	c, err := Start(Config{URLs: []string{url}, Kinds: []Kind{Backlog}, Patience: 5 * time.Second})
	check(t, err)
	awaitProgress(t, c)

	l, err := dial(url, nil)
	check(t, err)
	defer l.close()
	check(t, l.channel.Tx())
	queue := c.queues[0].name
	take := func() []byte {
		message, _, err := l.channel.Get(queue, true)
		check(t, err)
		return message.Body
	}
	take() // lost
	moved := take()
	for _, body := range [][]byte{moved, moved, []byte("invented")} {
		check(t, l.channel.Publish("", queue, false, false, amqp.Publishing{Body: body}))
	}
	check(t, l.channel.TxCommit())

	report, err := c.Finish()
	check(t, err)
	want := Counts{Confirmed: report.Confirmed, Delivered: report.Confirmed + 1, Lost: 1, Reordered: 1, Unflagged: 1, Invented: 1}
	if report.Counts != want || report.Err(false) == nil {
		t.Fatal(report)
	}
}
