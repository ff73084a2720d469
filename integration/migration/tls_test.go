package migration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/integration/movetest"
	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/access/accesstest"
)

func TestMigratesOverTLSOnlyToATrustedBroker(t *testing.T) {
	t.Parallel()
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		must(t, os.WriteFile(path, content, 0o600))
		return path
	}
	authority, amqps, https := accesstest.NewAuthority(t), testenv.FreeAddress(t), testenv.FreeAddress(t)
	certificate := authority.Server("lepus")
	plain := testenv.StartEmbedded(t)
	secure := testenv.StartEmbedded(t, "--amqps-listen", amqps, "--management-tls-listen", https,
		"--tls-cert-file", file(certificate.CertPEM), "--tls-key-file", file(certificate.KeyPEM))
	from := movetest.NewVhost(t, plain.ManagementURL(), plain.AMQPURL())
	to := movetest.VhostAt(t, "https://guest:guest@"+https, secure.AMQPURL(), from.Name)
	from.Declare("q", nil)
	from.PublishNumbers("", "q", 0, 100)

	trusted, stranger := file(authority.CertPEM), file(accesstest.NewAuthority(t).CertPEM)
	refused := start(t, from, to, "--to-ca-file", trusted, "--to-amqp", "amqps://"+amqps+"?cacertfile="+stranger, "--patience", "1ms").report(false)
	if wantCounts(t, refused, "q:0/100"); !strings.Contains(refused.Queues[0].Error, "certificate") {
		t.Errorf("an unknown authority gave %+v", refused.Queues[0])
	}
	wantCounts(t, start(t, from, to, "--to-ca-file", trusted).report(true), "q:100/0")
	movetest.WantNumbers(t, movetest.Bodies(to.Consume("q", nil)), 0, 100)
}
