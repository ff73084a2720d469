package management

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/integration/testenv"
)

// step is a command line, and a part of what it must print. A line that starts with ! must fail.
// In both, $V is the vhost; $F is a scratch file. Standard input is the password.
type step struct{ line, want string }

func (s *site) run(program, env []string, steps ...step) {
	s.t.Helper()
	expand := strings.NewReplacer("$V", s.vhost, "$F", filepath.Join(s.t.TempDir(), "file.json")).Replace
	for _, step := range steps {
		line, fails := strings.CutPrefix(step.line, "!")
		command := exec.CommandContext(s.t.Context(), program[0], append(program[1:len(program):len(program)], strings.Fields(expand(line))...)...)
		command.Env, command.Stdin = append(os.Environ(), env...), strings.NewReader("secret\r\n")
		output, err := command.CombinedOutput()
		if printed := strings.Join(strings.Fields(string(output)), " "); (err != nil) != fails || !strings.Contains(printed, expand(step.want)) {
			s.t.Errorf("%s: %v, want %q in:\n%.2000s", step.line, err, step.want, output)
		}
	}
}

func TestRabbitmqadmin1(t *testing.T) {
	t.Parallel()
	script := os.Getenv("LEPUS_TEST_RABBITMQADMIN_1")
	if script == "" && os.Getenv("CI") != "true" {
		t.Skip("LEPUS_TEST_RABBITMQADMIN_1 does not name the script")
	}
	s := newSite(t, testenv.Open(t, testenv.TargetEmbedded))
	s.dial(false)
	s.run([]string{"python3", script, "--host", "127.0.0.1", "--port", s.api().Port(), "--vhost", s.vhost}, nil,
		step{"show overview", "3.13.7"},
		step{"declare user name=$V password=secret tags=monitoring", "user declared"},
		step{"declare permission vhost=$V user=$V configure=.* write=.* read=.*", "permission declared"},
		step{`declare queue name=q durable=true arguments={"x-max-length":9}`, "queue declared"},
		step{"declare exchange name=e type=topic internal=false", "exchange declared"},
		step{"declare binding source=e destination=q routing_key=a.#", "binding declared"},
		step{`declare policy name=p pattern=^q definition={"message-ttl":600000} priority=2`, "policy declared"},
		step{"declare vhost_limit vhost=$V name=max-queues value=9", "declared"},
		step{"publish exchange=e routing_key=a.b payload=hello", "Message published"},
		step{"publish exchange=e routing_key=z payload=hello", "NOT routed"},
		step{"list queues name messages policy", "| q | 1 | p |"},
		step{"get queue=q", "hello"},
		step{"list bindings", "| e | q | a.# |"},
		step{"list connections", "guest"}, step{"list channels", "guest"}, step{"list nodes", "disc"},
		step{"list users", "$V"}, step{"list vhosts", "$V"}, step{"list permissions", "$V"}, step{"list policies", "^q"},
		step{"export $F", "Exported"},
		step{"purge queue name=q", "queue purged"},
		step{"delete binding source=e destination=q destination_type=queue properties_key=a.%23", "binding deleted"},
		step{"delete queue name=q", "queue deleted"},
		step{"!delete queue name=q", "Not found"},
		step{"import $F", "Uploaded"},
		step{"list bindings", "| e | q | a.# |"})
}

func TestRabbitmqadmin2(t *testing.T) {
	t.Parallel()
	program := os.Getenv("LEPUS_TEST_RABBITMQADMIN_2")
	if program == "" {
		t.Skip("LEPUS_TEST_RABBITMQADMIN_2 does not name the program")
	}
	s := newSite(t, testenv.Open(t, testenv.TargetEmbedded))
	_, channel := s.dial(false)
	s.must("PUT queues/$V/consumed")
	_, err := channel.Consume("consumed", "worker", false, false, false, false, nil)
	check(t, err)
	s.run([]string{program, "--host", "127.0.0.1", "--port", s.api().Port(), "--vhost", s.vhost}, nil,
		step{"show overview", "Lepus"}, step{"show churn", "connections opened"}, step{"list nodes", "uptime"},
		step{"declare user --name $V --password secret --tags monitoring", ""},
		step{"declare permissions --user $V --configure .* --write .* --read .*", ""},
		step{"declare queue --name q --type quorum --durable true", ""},
		step{"declare exchange --name e --type topic --durable true", ""},
		step{"declare binding --source e --destination-type queue --destination q --routing-key a.#", ""},
		step{`declare policy --name p --pattern ^q --apply-to queues --definition {"message-ttl":600000}`, ""},
		step{"declare vhost_limit --name max-queues --value 9", ""},
		step{"publish message --exchange e --routing-key a.b --payload hello", "routed"},
		step{"get messages --queue q --ack-mode ack_requeue_true", "hello"},
		step{"list queues", "quorum"}, step{"queues show --name q", "quorum"}, step{"list exchanges", "amq.topic"}, step{"list bindings", "a.#"},
		step{"list connections", "guest"}, step{"list channels", "$V"}, step{"list consumers", "worker"},
		step{"list user_connections --username guest", "guest"},
		step{"list users", "$V"}, step{"list vhosts", "$V"}, step{"list permissions", "$V"}, step{"list policies", "^q"},
		step{"list vhost_limits", "max-queues"}, step{"list parameters", "vhost-limits"},
		step{"list feature_flags", "quorum_queue"}, step{"list deprecated_features", ""},
		step{"health_check local_alarms", "passed"}, step{"health_check cluster_wide_alarms", "passed"},
		step{"health_check protocol_listener --protocol amqp", "passed"}, step{"!health_check port_listener --port 1", "No active listener"},
		step{"definitions export", "max-queues"}, step{"definitions export_from_vhost --file $F", ""},
		step{"purge queue --name q", ""},
		step{"delete binding --source e --destination-type queue --destination q --routing-key a.#", ""},
		step{"delete queue --name q", ""},
		step{"definitions import_into_vhost --file $F", ""},
		step{"list bindings", "a.#"})
}

func TestOperatorCommands(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Open(t, testenv.TargetEmbedded))
	s.must("PUT queues/$V/orders", "PUT queues/$V/%1B%5B2J%09x", publishLine("amq.default", "orders", "x"))
	lepus, api := []string{testenv.Binary(t)}, "LEPUS_API_URL=http://"+s.api().Host
	s.run(lepus, []string{api},
		step{"status", "Health ok"},
		step{"status -o json", `"state": "running"`},
		step{"list queues -V $V --columns name,messages --sort messages --reverse", `NAME MESSAGES orders 1 \x1b[2J\tx 0`},
		step{"list queues -V $V --columns name --match ^ord -o json", `[ { "name": "orders" } ]`},
		step{"!list queues -V none", "no vhost 'none'"},
		step{"!list things", "choose one of queues"},
		step{"!list queues -o yaml", "neither table nor json"},
		step{"__complete purge -V $V o", "orders"},
		step{"__complete list queues --vhost a", "$V"},
		step{"purge orders -V $V", ""},
		step{"list queues -V $V --columns name,messages", "orders 0"},
		step{"!purge none -V $V", "no queue 'none' in vhost '$V'"},
		step{"users add $V", ""},
		step{"!users add $V", "exists already"},
		step{"!users remove $V", "unknown command"},
		step{"users passwd $V", ""},
		step{"users set-tags $V --tags management,impersonator", ""},
		step{"!users grant $V -V $V", "at least one of the flags"},
		step{"users grant $V -V $V --read ^orders$", ""},
		step{"users list", "$V management,impersonator"},
		step{"list permissions -V $V", "$V $V - - ^orders$"},
	)
	s.run(lepus, []string{api, "LEPUS_API_USER=" + s.vhost, "LEPUS_API_PASSWORD=secret"},
		step{"status", "2 queues"},
		step{"!users list", "Not administrator user"},
		step{"!status --api-user other", "password or token was refused"})

	file := filepath.Join(t.TempDir(), "definitions.json")
	check(t, os.WriteFile(file, []byte(`{"queues":[{"name":"new","durabel":true}]}`), 0o600))
	s.run(lepus, []string{api},
		step{"definitions import --dry-run -V $V " + file, `warning: queues[0] "new": unknown field "durabel"`},
		step{"!purge new -V $V", "no queue"},
		step{"!definitions import " + file, `queues[0] "new": it names no vhost`},
		step{"!definitions import -", "line 1: not valid JSON"},
		step{"definitions import -V $V " + file, "warning"},
		step{"definitions export $F -V $V", ""},
		step{"definitions import $F -V $V -o json", `{ "warnings": [] }`},
		step{"definitions export -V $V", `"name": "new"`},
		step{"users revoke $V -V $V", ""},
		step{"users delete $V", ""},
		step{"!users delete $V", "no user '$V'"})
	for _, kind := range []string{
		"exchanges", "bindings", "connections", "channels", "consumers", "policies", "operator-policies", "topic-permissions", "parameters", "vhosts",
	} {
		s.run(lepus, []string{api}, step{"list " + kind, "E"})
	}
}
