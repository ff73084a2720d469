package codec

// Kind is the type of a field value.
type Kind uint8

// The kinds that RabbitMQ knows.
const (
	KindVoid Kind = iota
	KindBool
	KindInt8
	KindUint8
	KindInt16
	KindUint16
	KindInt32
	KindUint32
	KindInt64
	KindFloat32
	KindFloat64
	KindDecimal
	KindTimestamp
	KindString
	KindBytes
	KindArray
	KindTable
	kindInvalid
)

// lengthPrefixed is the width of kinds whose size precedes them in four bytes.
const lengthPrefixed = -1

var kinds = [...]struct {
	name  string
	tag   byte
	width int
}{
	KindVoid:      {"void", 'V', 0},
	KindBool:      {"bool", 't', 1},
	KindInt8:      {"byte", 'b', 1},
	KindUint8:     {"unsignedbyte", 'B', 1},
	KindInt16:     {"short", 's', 2},
	KindUint16:    {"unsignedshort", 'u', 2},
	KindInt32:     {"signedint", 'I', 4},
	KindUint32:    {"unsignedint", 'i', 4},
	KindInt64:     {"long", 'l', 8},
	KindFloat32:   {"float", 'f', 4},
	KindFloat64:   {"double", 'd', 8},
	KindDecimal:   {"decimal", 'D', 5},
	KindTimestamp: {"timestamp", 'T', 8},
	KindString:    {"longstr", 'S', lengthPrefixed},
	KindBytes:     {"binary", 'x', lengthPrefixed},
	KindArray:     {"array", 'A', lengthPrefixed},
	KindTable:     {"table", 'F', lengthPrefixed},
	kindInvalid:   {"invalid", 0, 0},
}

var kindOfTag = func() (byTag [256]Kind) {
	for tag := range byTag {
		byTag[tag] = kindInvalid
	}
	for kind, k := range kinds {
		byTag[k.tag] = Kind(kind)
	}
	byTag['L'] = KindInt64 // The specification's tag, which RabbitMQ reads as its own 'l'.
	return byTag
}()

// String returns RabbitMQ's name for the kind, such as longstr.
func (k Kind) String() string { return kinds[k].name }

// IsInt tells whether k is one of the seven integer kinds. A timestamp is not.
func (k Kind) IsInt() bool { return KindInt8 <= k && k <= KindInt64 }
