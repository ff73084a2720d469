// Package scale measures real replicas under large loads, on a Pulsar of their
// own. Each run prints a Markdown table and fails on a missed target. None runs
// without its flag:
//
//	go test ./integration/scale -v -timeout 30m -scale.memory
//	go test ./integration/scale -v -scale.timing      (needs an otherwise idle machine)
//	go test ./integration/scale -v -timeout 40m -scale.soak 30m
//
// -run chooses rows, as in -run Memory/backlog. With -scale.profiles DIR, a
// replica's heap profile is kept at each point where its memory is judged.
package scale
