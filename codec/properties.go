package codec

import "encoding/binary"

// PropertyFlags tells which properties a message has.
type PropertyFlags uint16

// The flag of each property, in wire order.
const (
	HasContentType PropertyFlags = 1 << (15 - iota)
	HasContentEncoding
	HasHeaders
	HasDeliveryMode
	HasPriority
	HasCorrelationID
	HasReplyTo
	HasExpiration
	HasMessageID
	HasTimestamp
	HasType
	HasUserID
	HasAppID
	HasClusterID
)

// Has tells whether the property with the given flag is present.
func (f PropertyFlags) Has(flag PropertyFlags) bool { return f&flag != 0 }

// Properties are the decoded properties of a message. Flags alone says which are
// present: whoever sets or removes one changes its flag too.
type Properties struct {
	Flags           PropertyFlags
	ContentType     string
	ContentEncoding string
	Headers         Table
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   string
	ReplyTo         string
	Expiration      string
	MessageID       string
	Timestamp       uint64
	Type            string
	UserID          string
	AppID           string
	ClusterID       string
}

// ParseProperties decodes the property flags and list of a content header.
func ParseProperties(raw []byte) (Properties, error) {
	var v PropertyView
	if err := v.Scan(raw); err != nil {
		return Properties{}, err
	}
	return Properties{
		Flags: v.Flags, ContentType: string(v.ContentType), ContentEncoding: string(v.ContentEncoding),
		Headers: v.Headers.Decode(), DeliveryMode: v.DeliveryMode, Priority: v.Priority,
		CorrelationID: string(v.CorrelationID), ReplyTo: string(v.ReplyTo), Expiration: string(v.Expiration),
		MessageID: string(v.MessageID), Timestamp: v.Timestamp, Type: string(v.Type),
		UserID: string(v.UserID), AppID: string(v.AppID), ClusterID: string(v.ClusterID),
	}, nil
}

// Append encodes the flags, and the properties that they name, at the end of dst.
func (p *Properties) Append(dst []byte) []byte {
	v := PropertyView{
		Flags: p.Flags, ContentType: []byte(p.ContentType), ContentEncoding: []byte(p.ContentEncoding),
		Headers: p.Headers.AppendFields(nil), DeliveryMode: p.DeliveryMode, Priority: p.Priority,
		CorrelationID: []byte(p.CorrelationID), ReplyTo: []byte(p.ReplyTo), Expiration: []byte(p.Expiration),
		MessageID: []byte(p.MessageID), Timestamp: p.Timestamp, Type: []byte(p.Type),
		UserID: []byte(p.UserID), AppID: []byte(p.AppID), ClusterID: []byte(p.ClusterID),
	}
	return v.Append(dst)
}

// PropertyView is Properties whose fields point into the encoded bytes. Absent ones are nil or zero.
type PropertyView struct {
	Flags           PropertyFlags
	DeliveryMode    uint8
	Priority        uint8
	Timestamp       uint64
	ContentType     []byte
	ContentEncoding []byte
	Headers         RawTable
	CorrelationID   []byte
	ReplyTo         []byte
	Expiration      []byte
	MessageID       []byte
	Type            []byte
	UserID          []byte
	AppID           []byte
	ClusterID       []byte
}

// Scan validates raw, headers included, and points v into it. It allocates nothing.
func (v *PropertyView) Scan(raw []byte) error {
	d := decoder{rest: raw}
	flags := PropertyFlags(d.short())
	*v = PropertyView{Flags: flags}
	text := func(flag PropertyFlags, field *[]byte) {
		if flags.Has(flag) {
			*field = d.shortBytes()
		}
	}
	text(HasContentType, &v.ContentType)
	text(HasContentEncoding, &v.ContentEncoding)
	if flags.Has(HasHeaders) {
		v.Headers = d.rawTable()
	}
	if flags.Has(HasDeliveryMode) {
		v.DeliveryMode = d.octet()
	}
	if flags.Has(HasPriority) {
		v.Priority = d.octet()
	}
	text(HasCorrelationID, &v.CorrelationID)
	text(HasReplyTo, &v.ReplyTo)
	text(HasExpiration, &v.Expiration)
	text(HasMessageID, &v.MessageID)
	if flags.Has(HasTimestamp) {
		v.Timestamp = d.longlong()
	}
	text(HasType, &v.Type)
	text(HasUserID, &v.UserID)
	text(HasAppID, &v.AppID)
	text(HasClusterID, &v.ClusterID)
	return d.finish()
}

// Append encodes the flags, and the properties that they name, at the end of dst.
func (v *PropertyView) Append(dst []byte) []byte {
	dst = v.appendBeforeHeaders(dst)
	if v.Flags.Has(HasHeaders) {
		dst = appendLongString(dst, v.Headers)
	}
	return v.appendAfterHeaders(dst)
}

func (v *PropertyView) appendBeforeHeaders(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(v.Flags))
	dst = v.appendText(dst, HasContentType, v.ContentType)
	return v.appendText(dst, HasContentEncoding, v.ContentEncoding)
}

func (v *PropertyView) appendAfterHeaders(dst []byte) []byte {
	if v.Flags.Has(HasDeliveryMode) {
		dst = append(dst, v.DeliveryMode)
	}
	if v.Flags.Has(HasPriority) {
		dst = append(dst, v.Priority)
	}
	dst = v.appendText(dst, HasCorrelationID, v.CorrelationID)
	dst = v.appendText(dst, HasReplyTo, v.ReplyTo)
	dst = v.appendText(dst, HasExpiration, v.Expiration)
	dst = v.appendText(dst, HasMessageID, v.MessageID)
	if v.Flags.Has(HasTimestamp) {
		dst = binary.BigEndian.AppendUint64(dst, v.Timestamp)
	}
	dst = v.appendText(dst, HasType, v.Type)
	dst = v.appendText(dst, HasUserID, v.UserID)
	dst = v.appendText(dst, HasAppID, v.AppID)
	return v.appendText(dst, HasClusterID, v.ClusterID)
}

func (v *PropertyView) appendText(dst []byte, flag PropertyFlags, field []byte) []byte {
	if !v.Flags.Has(flag) {
		return dst
	}
	return appendShortString(dst, field)
}

// AppendWithHeader copies encoded properties to the end of dst, with the named
// header last in place of any it had. Malformed properties are copied as they are.
func AppendWithHeader(dst, rawProperties []byte, name string, value Value) []byte {
	var v PropertyView
	if v.Scan(rawProperties) != nil {
		return append(dst, rawProperties...)
	}
	v.Flags |= HasHeaders
	dst = v.appendBeforeHeaders(dst)
	lengthAt := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	for otherName, other := range v.Headers.All() {
		if string(otherName) != name {
			dst = append(appendShortString(dst, otherName), other...)
		}
	}
	dst = value.Append(appendShortString(dst, name))
	return v.appendAfterHeaders(patchLength(dst, lengthAt))
}
