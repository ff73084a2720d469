package topology

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

// formatVersion is the first byte of an envelope or snapshot. CBOR follows.
const formatVersion = 1

// ErrFormat reports an envelope or snapshot that another release has written, and this one cannot read.
var ErrFormat = errors.New("unknown topology format")

// Go strings are stored as byte strings, since AMQP names need not be UTF-8.
var (
	encoder = must(cbor.EncOptions{
		Sort: cbor.SortCoreDeterministic, String: cbor.StringToByteString, NilContainers: cbor.NilContainerAsEmpty,
	}.EncMode())
	decoder = must(cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: math.MaxInt32,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField, TagsMd: cbor.TagsForbidden,
	}.DecMode())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// commandKinds numbers the commands in the log. The numbers, and the names and order of the commands' fields, are the format.
var commandKinds = map[uint8]Command{
	1: Batch{}, 2: Bootstrap{},
	10: Join{}, 11: Heartbeat{}, 12: Drain{}, 13: Leave{}, 14: Evict{}, 15: RaiseLevel{},
	20: DeclareExchange{}, 21: DeleteExchange{}, 22: DeclareQueue{}, 23: DeleteQueue{}, 24: Bind{}, 25: Unbind{},
	30: OpenLane{}, 31: ParkQueue{}, 32: MarkConsumed{}, 33: MoveQueues{}, 34: CloseConnection{},
	40: PutVhost{}, 41: DeleteVhost{}, 42: SetVhostLimit{}, 43: PutUser{}, 44: DeleteUser{}, 45: SetUserLimit{},
	50: SetPermission{}, 51: ClearPermission{}, 52: SetTopicPermission{}, 53: ClearTopicPermission{},
	60: SetPolicy{}, 61: ClearPolicy{}, 62: SetParameter{}, 63: ClearParameter{},
	64: SetGlobalParameter{}, 65: ClearGlobalParameter{}, 66: SetClusterName{},
}

var kindOfType = func() map[reflect.Type]uint8 {
	kinds := map[reflect.Type]uint8{}
	for kind, command := range commandKinds {
		kinds[reflect.TypeOf(command)] = kind
	}
	return kinds
}()

type storedEnvelope struct {
	_       struct{} `cbor:",toarray"`
	Sender  MemberID
	Number  uint64
	Command storedCommand
}

type storedCommand struct {
	_    struct{} `cbor:",toarray"`
	Kind uint8
	Body cbor.RawMessage
}

// Encode returns the envelope as the log stores it.
func (e Envelope) Encode() ([]byte, error) {
	command, err := storeCommand(e.Command)
	if err != nil {
		return nil, err
	}
	data, err := marshal(storedEnvelope{Sender: e.Sender, Number: e.Number, Command: command})
	if err != nil {
		return nil, err
	}
	// An entry that cannot be read, such as a table that nests too deep, would stop every replica.
	if _, err := DecodeEnvelope(data); err != nil {
		return nil, err
	}
	return data, nil
}

// DecodeEnvelope reads what Encode wrote. The result shares nothing with data.
func DecodeEnvelope(data []byte) (Envelope, error) {
	stored, err := unmarshal[storedEnvelope](data)
	if err != nil {
		return Envelope{}, fmt.Errorf("decode topology command: %w", err)
	}
	command, err := stored.Command.load(false)
	if err != nil {
		return Envelope{}, fmt.Errorf("decode topology command: %w", err)
	}
	return Envelope{stored.Sender, stored.Number, command}, nil
}

func storeCommand(command Command) (stored storedCommand, err error) {
	var known bool
	if stored.Kind, known = kindOfType[reflect.TypeOf(command)]; !known {
		return stored, fmt.Errorf("%T is not a topology command", command)
	}
	batch, isBatch := command.(Batch)
	if !isBatch {
		stored.Body, err = encoder.Marshal(command)
		return stored, err
	}
	parts := make([]storedCommand, len(batch.Commands))
	for i, part := range batch.Commands {
		if parts[i], err = storeCommand(part); err != nil {
			return stored, err
		}
	}
	stored.Body, err = encoder.Marshal(parts)
	return stored, err
}

func (s storedCommand) load(inBatch bool) (Command, error) {
	switch model := commandKinds[s.Kind].(type) {
	case nil:
		return nil, fmt.Errorf("%w: command kind %d", ErrFormat, s.Kind)
	case Batch:
		if inBatch {
			return nil, errors.New("a batch holds a batch")
		}
		return loadBatch(s.Body)
	default:
		command := reflect.New(reflect.TypeOf(model))
		err := decoder.Unmarshal(s.Body, command.Interface())
		return command.Elem().Interface().(Command), err
	}
}

func loadBatch(body []byte) (Command, error) {
	var parts []storedCommand
	err := decoder.Unmarshal(body, &parts)
	batch := Batch{make([]Command, len(parts))}
	for i := 0; i < len(parts) && err == nil; i++ {
		batch.Commands[i], err = parts[i].load(true)
	}
	return batch, err
}

func marshal[T storedEnvelope | *snapshot](value T) ([]byte, error) {
	body, err := encoder.Marshal(value)
	return append([]byte{formatVersion}, body...), err
}

func unmarshal[T storedEnvelope | snapshot](data []byte) (value T, err error) {
	if len(data) == 0 || data[0] != formatVersion {
		return value, fmt.Errorf("%w: version %v, where this release reads [%d]", ErrFormat, data[:min(len(data), 1)], formatVersion)
	}
	err = decoder.Unmarshal(data[1:], &value)
	return value, err
}
