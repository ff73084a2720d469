package differential

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/integration/testenv"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 3, "how many programs of each theme to play")
	stepCount = flag.Int("steps", 120, "the length of a program")
	patience  = flag.Duration("patience", 30*time.Second, "how long a step's effects may take")
	show      = flag.Bool("show", false, "with -v, print each program and what it did on RabbitMQ")
)

func TestMain(m *testing.M) {
	// A program mostly waits for replies, so the default of one for each core is too few.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testenv.Main(m)
}

// recording is a program, and what each of its steps did on RabbitMQ.
type recording struct {
	steps    []step
	outcomes []*observation
}

func (r *recording) transcript(steps int) string {
	var text strings.Builder
	for i, s := range r.steps[:steps] {
		fmt.Fprintf(&text, "step %d\n%v%v", i+1, s, r.outcomes[i])
	}
	return text.String()
}

func record(t *testing.T, oracle *testenv.Target, g *generator) *recording {
	t.Helper()
	p, r := newPlayer(oracle.AMQPURLs()), &recording{}
	defer p.close()
	for range *stepCount {
		s := g.next()
		seen, err := p.play(s, nil)
		r.steps, r.outcomes = append(r.steps, s), append(r.outcomes, seen)
		if err != nil {
			t.Fatalf("on RabbitMQ: %v\n%s", err, r.transcript(len(r.steps)))
		}
		g.learn(s, seen)
	}
	return r
}

// replay returns the first step on which the target differs from the recording.
func (r *recording) replay(target *testenv.Target) error {
	p := newPlayer(target.AMQPURLs())
	defer p.close()
	for i, s := range r.steps {
		seen, err := p.play(s, r.outcomes[i])
		if err == nil && seen.String() == r.outcomes[i].String() {
			continue
		}
		report := fmt.Errorf("the program so far:\n%s\nstep %d differs\n%v    RabbitMQ:\n%v    %s:\n%v",
			r.transcript(i), i+1, s, r.outcomes[i], target.Name, seen)
		if err != nil {
			report = fmt.Errorf("%w    %w", report, err)
		}
		return report
	}
	return nil
}

// RabbitMQ is among the targets, to show that a difference is not the test's own doing.
func TestRandomPrograms(t *testing.T) {
	oracle := testenv.Open(t, testenv.TargetRabbitMQ)
	for _, theme := range themes {
		for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
			t.Run(fmt.Sprint(theme.name, "-", seed), func(t *testing.T) {
				t.Parallel()
				program := record(t, oracle, newGenerator(theme, seed))
				if *show {
					t.Log(program.transcript(len(program.steps)))
				}
				testenv.EachTarget(t, func(t *testing.T, target *testenv.Target) {
					if err := program.replay(target); err != nil {
						t.Errorf("%v\nto play it again: -run %s -seed %d -seeds 1 -steps %d", err, t.Name(), seed, *stepCount)
					}
				})
			})
		}
	}
}

func TestReplayNoticesADifference(t *testing.T) {
	oracle := testenv.Open(t, testenv.TargetRabbitMQ)
	program := record(t, oracle, newGenerator(themes[0], *firstSeed))
	for i, s := range program.steps {
		if in := program.outcomes[i].inbox(s.at); len(in.replies) > 0 && i >= len(program.steps)/2 {
			in.replies = nil
			err := program.replay(oracle)
			if want := fmt.Sprintf("step %d differs", i+1); err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want %q", err, want)
			}
			return
		}
	}
	t.Fatal("the program has no reply to tamper with")
}
