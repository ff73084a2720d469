package embedded_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/embedded"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/storetest"
)

var orders = store.LogName{Label: "orders", Queue: 1}

func open(t *testing.T, dir string) *embedded.Store {
	t.Helper()
	logs, err := embedded.Open(dir)
	storetest.Must(t, err)
	t.Cleanup(func() { storetest.Must(t, logs.Close()) })
	return logs
}

func TestContracts(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		dir := filepath.Join(t.TempDir(), "absent")
		return func() store.Store { return open(t, dir) }
	})
}

func TestFolderInUse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open(t, dir)
	if _, err := embedded.Open(dir); err == nil || !strings.Contains(err.Error(), dir+" is in use") {
		t.Fatalf("got %v, want an error that names the folder", err)
	}
}

func TestTrimmedSpaceIsReused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log := storetest.Open(t, open(t, dir), orders)
	round := slices.Repeat([][]byte{make([]byte, 256<<10), make([]byte, 1000)}, 8)
	for range 50 {
		records := storetest.Append(t, log, round...)
		storetest.Must(t, log.Trim(t.Context(), records[len(records)-1].Position))
	}
	file, err := os.Stat(filepath.Join(dir, "logs.db"))
	storetest.Must(t, err)
	if file.Size() > 32<<20 {
		t.Fatalf("the file has %d bytes, after 100 MiB passed through it 2 MiB at a time", file.Size())
	}
}

func TestReadingABacklogDoesNotGrowTheProcess(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("pages are handed back only on Linux")
	}
	log := storetest.Open(t, open(t, t.TempDir()), orders)
	records := storetest.Append(t, log, slices.Repeat([][]byte{make([]byte, 512<<10)}, 256)...)
	before := residentFileBytes(t)
	storetest.Expect(t, storetest.Read(t, log, store.Position{}), records...)
	if grown := residentFileBytes(t) - before; grown > 48<<20 {
		t.Fatalf("reading 128 MiB left %d bytes mapped in", grown)
	}
}

func residentFileBytes(t *testing.T) (total int) {
	status, err := os.ReadFile("/proc/self/status")
	storetest.Must(t, err)
	for _, match := range regexp.MustCompile(`Rss(?:File|Shmem):\s+(\d+) kB`).FindAllSubmatch(status, -1) {
		kilobytes, err := strconv.Atoi(string(match[1]))
		storetest.Must(t, err)
		total += kilobytes << 10
	}
	return total
}

func TestAnsweredAppendsSurviveAKill(t *testing.T) {
	const variable, answered = "LEPUS_TEST_EMBEDDED_WRITER", 200
	if dir := os.Getenv(variable); dir != "" {
		log := storetest.Open(t, open(t, dir), orders)
		for number := range uint64(100 * answered) {
			storetest.Append(t, log, binary.BigEndian.AppendUint64(nil, number))
			fmt.Println(number)
		}
		return
	}
	t.Parallel()
	dir := t.TempDir()
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), variable+"="+dir)
	output, err := writer.StdoutPipe()
	storetest.Must(t, err)
	storetest.Must(t, writer.Start())
	for lines, count := bufio.NewScanner(output), 0; count < answered; count++ {
		if !lines.Scan() {
			t.Fatal("the writer ended early")
		}
	}
	storetest.Must(t, writer.Process.Kill())
	_ = writer.Wait() // reports the kill

	reader := storetest.Read(t, storetest.Open(t, open(t, dir), orders), store.Position{})
	for want := range uint64(answered) {
		record, err := reader.Next(storetest.Context(t))
		storetest.Must(t, err)
		if got := binary.BigEndian.Uint64(record.Data); got != want {
			t.Fatalf("got record %d, want %d", got, want)
		}
	}
}
