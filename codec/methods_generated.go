// Code generated from methods.txt by internal/generate. DO NOT EDIT.

package codec

import "encoding/binary"

// The id of every method.
const (
	ConnectionStartID          MethodID = 10<<16 | 10
	ConnectionStartOKID        MethodID = 10<<16 | 11
	ConnectionSecureID         MethodID = 10<<16 | 20
	ConnectionSecureOKID       MethodID = 10<<16 | 21
	ConnectionTuneID           MethodID = 10<<16 | 30
	ConnectionTuneOKID         MethodID = 10<<16 | 31
	ConnectionOpenID           MethodID = 10<<16 | 40
	ConnectionOpenOKID         MethodID = 10<<16 | 41
	ConnectionCloseID          MethodID = 10<<16 | 50
	ConnectionCloseOKID        MethodID = 10<<16 | 51
	ConnectionBlockedID        MethodID = 10<<16 | 60
	ConnectionUnblockedID      MethodID = 10<<16 | 61
	ConnectionUpdateSecretID   MethodID = 10<<16 | 70
	ConnectionUpdateSecretOKID MethodID = 10<<16 | 71
	ChannelOpenID              MethodID = 20<<16 | 10
	ChannelOpenOKID            MethodID = 20<<16 | 11
	ChannelFlowID              MethodID = 20<<16 | 20
	ChannelFlowOKID            MethodID = 20<<16 | 21
	ChannelCloseID             MethodID = 20<<16 | 40
	ChannelCloseOKID           MethodID = 20<<16 | 41
	AccessRequestID            MethodID = 30<<16 | 10
	AccessRequestOKID          MethodID = 30<<16 | 11
	ExchangeDeclareID          MethodID = 40<<16 | 10
	ExchangeDeclareOKID        MethodID = 40<<16 | 11
	ExchangeDeleteID           MethodID = 40<<16 | 20
	ExchangeDeleteOKID         MethodID = 40<<16 | 21
	ExchangeBindID             MethodID = 40<<16 | 30
	ExchangeBindOKID           MethodID = 40<<16 | 31
	ExchangeUnbindID           MethodID = 40<<16 | 40
	ExchangeUnbindOKID         MethodID = 40<<16 | 51
	QueueDeclareID             MethodID = 50<<16 | 10
	QueueDeclareOKID           MethodID = 50<<16 | 11
	QueueBindID                MethodID = 50<<16 | 20
	QueueBindOKID              MethodID = 50<<16 | 21
	QueuePurgeID               MethodID = 50<<16 | 30
	QueuePurgeOKID             MethodID = 50<<16 | 31
	QueueDeleteID              MethodID = 50<<16 | 40
	QueueDeleteOKID            MethodID = 50<<16 | 41
	QueueUnbindID              MethodID = 50<<16 | 50
	QueueUnbindOKID            MethodID = 50<<16 | 51
	BasicQosID                 MethodID = 60<<16 | 10
	BasicQosOKID               MethodID = 60<<16 | 11
	BasicConsumeID             MethodID = 60<<16 | 20
	BasicConsumeOKID           MethodID = 60<<16 | 21
	BasicCancelID              MethodID = 60<<16 | 30
	BasicCancelOKID            MethodID = 60<<16 | 31
	BasicPublishID             MethodID = 60<<16 | 40
	BasicReturnID              MethodID = 60<<16 | 50
	BasicDeliverID             MethodID = 60<<16 | 60
	BasicGetID                 MethodID = 60<<16 | 70
	BasicGetOKID               MethodID = 60<<16 | 71
	BasicGetEmptyID            MethodID = 60<<16 | 72
	BasicAckID                 MethodID = 60<<16 | 80
	BasicRejectID              MethodID = 60<<16 | 90
	BasicRecoverAsyncID        MethodID = 60<<16 | 100
	BasicRecoverID             MethodID = 60<<16 | 110
	BasicRecoverOKID           MethodID = 60<<16 | 111
	BasicNackID                MethodID = 60<<16 | 120
	ConfirmSelectID            MethodID = 85<<16 | 10
	ConfirmSelectOKID          MethodID = 85<<16 | 11
	TxSelectID                 MethodID = 90<<16 | 10
	TxSelectOKID               MethodID = 90<<16 | 11
	TxCommitID                 MethodID = 90<<16 | 20
	TxCommitOKID               MethodID = 90<<16 | 21
	TxRollbackID               MethodID = 90<<16 | 30
	TxRollbackOKID             MethodID = 90<<16 | 31
)

var methods = map[MethodID]methodInfo{
	ConnectionStartID:          {"connection.start", func() Method { return new(ConnectionStart) }},
	ConnectionStartOKID:        {"connection.start-ok", func() Method { return new(ConnectionStartOK) }},
	ConnectionSecureID:         {"connection.secure", func() Method { return new(ConnectionSecure) }},
	ConnectionSecureOKID:       {"connection.secure-ok", func() Method { return new(ConnectionSecureOK) }},
	ConnectionTuneID:           {"connection.tune", func() Method { return new(ConnectionTune) }},
	ConnectionTuneOKID:         {"connection.tune-ok", func() Method { return new(ConnectionTuneOK) }},
	ConnectionOpenID:           {"connection.open", func() Method { return new(ConnectionOpen) }},
	ConnectionOpenOKID:         {"connection.open-ok", func() Method { return new(ConnectionOpenOK) }},
	ConnectionCloseID:          {"connection.close", func() Method { return new(ConnectionClose) }},
	ConnectionCloseOKID:        {"connection.close-ok", func() Method { return new(ConnectionCloseOK) }},
	ConnectionBlockedID:        {"connection.blocked", func() Method { return new(ConnectionBlocked) }},
	ConnectionUnblockedID:      {"connection.unblocked", func() Method { return new(ConnectionUnblocked) }},
	ConnectionUpdateSecretID:   {"connection.update-secret", func() Method { return new(ConnectionUpdateSecret) }},
	ConnectionUpdateSecretOKID: {"connection.update-secret-ok", func() Method { return new(ConnectionUpdateSecretOK) }},
	ChannelOpenID:              {"channel.open", func() Method { return new(ChannelOpen) }},
	ChannelOpenOKID:            {"channel.open-ok", func() Method { return new(ChannelOpenOK) }},
	ChannelFlowID:              {"channel.flow", func() Method { return new(ChannelFlow) }},
	ChannelFlowOKID:            {"channel.flow-ok", func() Method { return new(ChannelFlowOK) }},
	ChannelCloseID:             {"channel.close", func() Method { return new(ChannelClose) }},
	ChannelCloseOKID:           {"channel.close-ok", func() Method { return new(ChannelCloseOK) }},
	AccessRequestID:            {"access.request", func() Method { return new(AccessRequest) }},
	AccessRequestOKID:          {"access.request-ok", func() Method { return new(AccessRequestOK) }},
	ExchangeDeclareID:          {"exchange.declare", func() Method { return new(ExchangeDeclare) }},
	ExchangeDeclareOKID:        {"exchange.declare-ok", func() Method { return new(ExchangeDeclareOK) }},
	ExchangeDeleteID:           {"exchange.delete", func() Method { return new(ExchangeDelete) }},
	ExchangeDeleteOKID:         {"exchange.delete-ok", func() Method { return new(ExchangeDeleteOK) }},
	ExchangeBindID:             {"exchange.bind", func() Method { return new(ExchangeBind) }},
	ExchangeBindOKID:           {"exchange.bind-ok", func() Method { return new(ExchangeBindOK) }},
	ExchangeUnbindID:           {"exchange.unbind", func() Method { return new(ExchangeUnbind) }},
	ExchangeUnbindOKID:         {"exchange.unbind-ok", func() Method { return new(ExchangeUnbindOK) }},
	QueueDeclareID:             {"queue.declare", func() Method { return new(QueueDeclare) }},
	QueueDeclareOKID:           {"queue.declare-ok", func() Method { return new(QueueDeclareOK) }},
	QueueBindID:                {"queue.bind", func() Method { return new(QueueBind) }},
	QueueBindOKID:              {"queue.bind-ok", func() Method { return new(QueueBindOK) }},
	QueuePurgeID:               {"queue.purge", func() Method { return new(QueuePurge) }},
	QueuePurgeOKID:             {"queue.purge-ok", func() Method { return new(QueuePurgeOK) }},
	QueueDeleteID:              {"queue.delete", func() Method { return new(QueueDelete) }},
	QueueDeleteOKID:            {"queue.delete-ok", func() Method { return new(QueueDeleteOK) }},
	QueueUnbindID:              {"queue.unbind", func() Method { return new(QueueUnbind) }},
	QueueUnbindOKID:            {"queue.unbind-ok", func() Method { return new(QueueUnbindOK) }},
	BasicQosID:                 {"basic.qos", func() Method { return new(BasicQos) }},
	BasicQosOKID:               {"basic.qos-ok", func() Method { return new(BasicQosOK) }},
	BasicConsumeID:             {"basic.consume", func() Method { return new(BasicConsume) }},
	BasicConsumeOKID:           {"basic.consume-ok", func() Method { return new(BasicConsumeOK) }},
	BasicCancelID:              {"basic.cancel", func() Method { return new(BasicCancel) }},
	BasicCancelOKID:            {"basic.cancel-ok", func() Method { return new(BasicCancelOK) }},
	BasicPublishID:             {"basic.publish", func() Method { return new(BasicPublish) }},
	BasicReturnID:              {"basic.return", func() Method { return new(BasicReturn) }},
	BasicDeliverID:             {"basic.deliver", func() Method { return new(BasicDeliver) }},
	BasicGetID:                 {"basic.get", func() Method { return new(BasicGet) }},
	BasicGetOKID:               {"basic.get-ok", func() Method { return new(BasicGetOK) }},
	BasicGetEmptyID:            {"basic.get-empty", func() Method { return new(BasicGetEmpty) }},
	BasicAckID:                 {"basic.ack", func() Method { return new(BasicAck) }},
	BasicRejectID:              {"basic.reject", func() Method { return new(BasicReject) }},
	BasicRecoverAsyncID:        {"basic.recover-async", func() Method { return new(BasicRecoverAsync) }},
	BasicRecoverID:             {"basic.recover", func() Method { return new(BasicRecover) }},
	BasicRecoverOKID:           {"basic.recover-ok", func() Method { return new(BasicRecoverOK) }},
	BasicNackID:                {"basic.nack", func() Method { return new(BasicNack) }},
	ConfirmSelectID:            {"confirm.select", func() Method { return new(ConfirmSelect) }},
	ConfirmSelectOKID:          {"confirm.select-ok", func() Method { return new(ConfirmSelectOK) }},
	TxSelectID:                 {"tx.select", func() Method { return new(TxSelect) }},
	TxSelectOKID:               {"tx.select-ok", func() Method { return new(TxSelectOK) }},
	TxCommitID:                 {"tx.commit", func() Method { return new(TxCommit) }},
	TxCommitOKID:               {"tx.commit-ok", func() Method { return new(TxCommitOK) }},
	TxRollbackID:               {"tx.rollback", func() Method { return new(TxRollback) }},
	TxRollbackOKID:             {"tx.rollback-ok", func() Method { return new(TxRollbackOK) }},
}

// ConnectionStart is the method connection.start.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties Table
	Mechanisms       string
	Locales          string
}

// ID returns ConnectionStartID.
func (*ConnectionStart) ID() MethodID { return ConnectionStartID }

func (m *ConnectionStart) appendFields(dst []byte) []byte {
	dst = append(dst, m.VersionMajor)
	dst = append(dst, m.VersionMinor)
	dst = AppendTable(dst, m.ServerProperties)
	dst = appendLongString(dst, m.Mechanisms)
	dst = appendLongString(dst, m.Locales)
	return dst
}

func (m *ConnectionStart) decodeFields(d *decoder) {
	m.VersionMajor = d.octet()
	m.VersionMinor = d.octet()
	m.ServerProperties = d.table()
	m.Mechanisms = string(d.longBytes())
	m.Locales = string(d.longBytes())
}

// ConnectionStartOK is the method connection.start-ok.
type ConnectionStartOK struct {
	ClientProperties Table
	Mechanism        string
	Response         string
	Locale           string
}

// ID returns ConnectionStartOKID.
func (*ConnectionStartOK) ID() MethodID { return ConnectionStartOKID }

func (m *ConnectionStartOK) appendFields(dst []byte) []byte {
	dst = AppendTable(dst, m.ClientProperties)
	dst = appendShortString(dst, m.Mechanism)
	dst = appendLongString(dst, m.Response)
	dst = appendShortString(dst, m.Locale)
	return dst
}

func (m *ConnectionStartOK) decodeFields(d *decoder) {
	m.ClientProperties = d.table()
	m.Mechanism = d.shortText()
	m.Response = string(d.longBytes())
	m.Locale = d.shortText()
}

// ConnectionSecure is the method connection.secure.
type ConnectionSecure struct {
	Challenge string
}

// ID returns ConnectionSecureID.
func (*ConnectionSecure) ID() MethodID { return ConnectionSecureID }

func (m *ConnectionSecure) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, m.Challenge)
	return dst
}

func (m *ConnectionSecure) decodeFields(d *decoder) {
	m.Challenge = string(d.longBytes())
}

// ConnectionSecureOK is the method connection.secure-ok.
type ConnectionSecureOK struct {
	Response string
}

// ID returns ConnectionSecureOKID.
func (*ConnectionSecureOK) ID() MethodID { return ConnectionSecureOKID }

func (m *ConnectionSecureOK) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, m.Response)
	return dst
}

func (m *ConnectionSecureOK) decodeFields(d *decoder) {
	m.Response = string(d.longBytes())
}

// ConnectionTune is the method connection.tune.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

// ID returns ConnectionTuneID.
func (*ConnectionTune) ID() MethodID { return ConnectionTuneID }

func (m *ConnectionTune) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, m.ChannelMax)
	dst = binary.BigEndian.AppendUint32(dst, m.FrameMax)
	dst = binary.BigEndian.AppendUint16(dst, m.Heartbeat)
	return dst
}

func (m *ConnectionTune) decodeFields(d *decoder) {
	m.ChannelMax = d.short()
	m.FrameMax = d.long()
	m.Heartbeat = d.short()
}

// ConnectionTuneOK is the method connection.tune-ok.
type ConnectionTuneOK struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

// ID returns ConnectionTuneOKID.
func (*ConnectionTuneOK) ID() MethodID { return ConnectionTuneOKID }

func (m *ConnectionTuneOK) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, m.ChannelMax)
	dst = binary.BigEndian.AppendUint32(dst, m.FrameMax)
	dst = binary.BigEndian.AppendUint16(dst, m.Heartbeat)
	return dst
}

func (m *ConnectionTuneOK) decodeFields(d *decoder) {
	m.ChannelMax = d.short()
	m.FrameMax = d.long()
	m.Heartbeat = d.short()
}

// ConnectionOpen is the method connection.open.
type ConnectionOpen struct {
	Vhost string
}

// ID returns ConnectionOpenID.
func (*ConnectionOpen) ID() MethodID { return ConnectionOpenID }

func (m *ConnectionOpen) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.Vhost)
	dst = appendShortString(dst, "")
	dst = appendBits(dst, false)
	return dst
}

func (m *ConnectionOpen) decodeFields(d *decoder) {
	m.Vhost = d.shortText()
	_ = d.shortText()
	d.bits(new(bool))
}

// ConnectionOpenOK is the method connection.open-ok.
type ConnectionOpenOK struct{}

// ID returns ConnectionOpenOKID.
func (*ConnectionOpenOK) ID() MethodID { return ConnectionOpenOKID }

func (m *ConnectionOpenOK) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, "")
	return dst
}

func (m *ConnectionOpenOK) decodeFields(d *decoder) {
	_ = d.shortText()
}

// ConnectionClose is the method connection.close.
type ConnectionClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

// ID returns ConnectionCloseID.
func (*ConnectionClose) ID() MethodID { return ConnectionCloseID }

func (m *ConnectionClose) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(m.Code))
	dst = appendShortString(dst, m.Text)
	dst = binary.BigEndian.AppendUint32(dst, uint32(m.Cause))
	return dst
}

func (m *ConnectionClose) decodeFields(d *decoder) {
	m.Code = Code(d.short())
	m.Text = d.shortText()
	m.Cause = MethodID(d.long())
}

// ConnectionCloseOK is the method connection.close-ok.
type ConnectionCloseOK struct{}

// ID returns ConnectionCloseOKID.
func (*ConnectionCloseOK) ID() MethodID { return ConnectionCloseOKID }

func (m *ConnectionCloseOK) appendFields(dst []byte) []byte { return dst }

func (m *ConnectionCloseOK) decodeFields(d *decoder) {}

// ConnectionBlocked is the method connection.blocked.
type ConnectionBlocked struct {
	Reason string
}

// ID returns ConnectionBlockedID.
func (*ConnectionBlocked) ID() MethodID { return ConnectionBlockedID }

func (m *ConnectionBlocked) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.Reason)
	return dst
}

func (m *ConnectionBlocked) decodeFields(d *decoder) {
	m.Reason = d.shortText()
}

// ConnectionUnblocked is the method connection.unblocked.
type ConnectionUnblocked struct{}

// ID returns ConnectionUnblockedID.
func (*ConnectionUnblocked) ID() MethodID { return ConnectionUnblockedID }

func (m *ConnectionUnblocked) appendFields(dst []byte) []byte { return dst }

func (m *ConnectionUnblocked) decodeFields(d *decoder) {}

// ConnectionUpdateSecret is the method connection.update-secret.
type ConnectionUpdateSecret struct {
	NewSecret string
	Reason    string
}

// ID returns ConnectionUpdateSecretID.
func (*ConnectionUpdateSecret) ID() MethodID { return ConnectionUpdateSecretID }

func (m *ConnectionUpdateSecret) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, m.NewSecret)
	dst = appendShortString(dst, m.Reason)
	return dst
}

func (m *ConnectionUpdateSecret) decodeFields(d *decoder) {
	m.NewSecret = string(d.longBytes())
	m.Reason = d.shortText()
}

// ConnectionUpdateSecretOK is the method connection.update-secret-ok.
type ConnectionUpdateSecretOK struct{}

// ID returns ConnectionUpdateSecretOKID.
func (*ConnectionUpdateSecretOK) ID() MethodID { return ConnectionUpdateSecretOKID }

func (m *ConnectionUpdateSecretOK) appendFields(dst []byte) []byte { return dst }

func (m *ConnectionUpdateSecretOK) decodeFields(d *decoder) {}

// ChannelOpen is the method channel.open.
type ChannelOpen struct{}

// ID returns ChannelOpenID.
func (*ChannelOpen) ID() MethodID { return ChannelOpenID }

func (m *ChannelOpen) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, "")
	return dst
}

func (m *ChannelOpen) decodeFields(d *decoder) {
	_ = d.shortText()
}

// ChannelOpenOK is the method channel.open-ok.
type ChannelOpenOK struct{}

// ID returns ChannelOpenOKID.
func (*ChannelOpenOK) ID() MethodID { return ChannelOpenOKID }

func (m *ChannelOpenOK) appendFields(dst []byte) []byte {
	dst = appendLongString(dst, "")
	return dst
}

func (m *ChannelOpenOK) decodeFields(d *decoder) {
	_ = string(d.longBytes())
}

// ChannelFlow is the method channel.flow.
type ChannelFlow struct {
	Active bool
}

// ID returns ChannelFlowID.
func (*ChannelFlow) ID() MethodID { return ChannelFlowID }

func (m *ChannelFlow) appendFields(dst []byte) []byte {
	dst = appendBits(dst, m.Active)
	return dst
}

func (m *ChannelFlow) decodeFields(d *decoder) {
	d.bits(&m.Active)
}

// ChannelFlowOK is the method channel.flow-ok.
type ChannelFlowOK struct {
	Active bool
}

// ID returns ChannelFlowOKID.
func (*ChannelFlowOK) ID() MethodID { return ChannelFlowOKID }

func (m *ChannelFlowOK) appendFields(dst []byte) []byte {
	dst = appendBits(dst, m.Active)
	return dst
}

func (m *ChannelFlowOK) decodeFields(d *decoder) {
	d.bits(&m.Active)
}

// ChannelClose is the method channel.close.
type ChannelClose struct {
	Code  Code
	Text  string
	Cause MethodID
}

// ID returns ChannelCloseID.
func (*ChannelClose) ID() MethodID { return ChannelCloseID }

func (m *ChannelClose) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(m.Code))
	dst = appendShortString(dst, m.Text)
	dst = binary.BigEndian.AppendUint32(dst, uint32(m.Cause))
	return dst
}

func (m *ChannelClose) decodeFields(d *decoder) {
	m.Code = Code(d.short())
	m.Text = d.shortText()
	m.Cause = MethodID(d.long())
}

// ChannelCloseOK is the method channel.close-ok.
type ChannelCloseOK struct{}

// ID returns ChannelCloseOKID.
func (*ChannelCloseOK) ID() MethodID { return ChannelCloseOKID }

func (m *ChannelCloseOK) appendFields(dst []byte) []byte { return dst }

func (m *ChannelCloseOK) decodeFields(d *decoder) {}

// AccessRequest is the method access.request.
type AccessRequest struct {
	Realm     string
	Exclusive bool
	Passive   bool
	Active    bool
	Write     bool
	Read      bool
}

// ID returns AccessRequestID.
func (*AccessRequest) ID() MethodID { return AccessRequestID }

func (m *AccessRequest) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.Realm)
	dst = appendBits(dst, m.Exclusive, m.Passive, m.Active, m.Write, m.Read)
	return dst
}

func (m *AccessRequest) decodeFields(d *decoder) {
	m.Realm = d.shortText()
	d.bits(&m.Exclusive, &m.Passive, &m.Active, &m.Write, &m.Read)
}

// AccessRequestOK is the method access.request-ok.
type AccessRequestOK struct {
	Ticket uint16
}

// ID returns AccessRequestOKID.
func (*AccessRequestOK) ID() MethodID { return AccessRequestOKID }

func (m *AccessRequestOK) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, m.Ticket)
	return dst
}

func (m *AccessRequestOK) decodeFields(d *decoder) {
	m.Ticket = d.short()
}

// ExchangeDeclare is the method exchange.declare.
type ExchangeDeclare struct {
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  Table
}

// ID returns ExchangeDeclareID.
func (*ExchangeDeclare) ID() MethodID { return ExchangeDeclareID }

func (m *ExchangeDeclare) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.Type)
	dst = appendBits(dst, m.Passive, m.Durable, m.AutoDelete, m.Internal, m.NoWait)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *ExchangeDeclare) decodeFields(d *decoder) {
	_ = d.short()
	m.Exchange = d.shortText()
	m.Type = d.shortText()
	d.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	m.Arguments = d.table()
}

// ExchangeDeclareOK is the method exchange.declare-ok.
type ExchangeDeclareOK struct{}

// ID returns ExchangeDeclareOKID.
func (*ExchangeDeclareOK) ID() MethodID { return ExchangeDeclareOKID }

func (m *ExchangeDeclareOK) appendFields(dst []byte) []byte { return dst }

func (m *ExchangeDeclareOK) decodeFields(d *decoder) {}

// ExchangeDelete is the method exchange.delete.
type ExchangeDelete struct {
	Exchange string
	IfUnused bool
	NoWait   bool
}

// ID returns ExchangeDeleteID.
func (*ExchangeDelete) ID() MethodID { return ExchangeDeleteID }

func (m *ExchangeDelete) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = appendBits(dst, m.IfUnused, m.NoWait)
	return dst
}

func (m *ExchangeDelete) decodeFields(d *decoder) {
	_ = d.short()
	m.Exchange = d.shortText()
	d.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOK is the method exchange.delete-ok.
type ExchangeDeleteOK struct{}

// ID returns ExchangeDeleteOKID.
func (*ExchangeDeleteOK) ID() MethodID { return ExchangeDeleteOKID }

func (m *ExchangeDeleteOK) appendFields(dst []byte) []byte { return dst }

func (m *ExchangeDeleteOK) decodeFields(d *decoder) {}

// ExchangeBind is the method exchange.bind.
type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

// ID returns ExchangeBindID.
func (*ExchangeBind) ID() MethodID { return ExchangeBindID }

func (m *ExchangeBind) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Destination)
	dst = appendShortString(dst, m.Source)
	dst = appendShortString(dst, m.RoutingKey)
	dst = appendBits(dst, m.NoWait)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *ExchangeBind) decodeFields(d *decoder) {
	_ = d.short()
	m.Destination = d.shortText()
	m.Source = d.shortText()
	m.RoutingKey = d.shortText()
	d.bits(&m.NoWait)
	m.Arguments = d.table()
}

// ExchangeBindOK is the method exchange.bind-ok.
type ExchangeBindOK struct{}

// ID returns ExchangeBindOKID.
func (*ExchangeBindOK) ID() MethodID { return ExchangeBindOKID }

func (m *ExchangeBindOK) appendFields(dst []byte) []byte { return dst }

func (m *ExchangeBindOK) decodeFields(d *decoder) {}

// ExchangeUnbind is the method exchange.unbind.
type ExchangeUnbind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

// ID returns ExchangeUnbindID.
func (*ExchangeUnbind) ID() MethodID { return ExchangeUnbindID }

func (m *ExchangeUnbind) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Destination)
	dst = appendShortString(dst, m.Source)
	dst = appendShortString(dst, m.RoutingKey)
	dst = appendBits(dst, m.NoWait)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *ExchangeUnbind) decodeFields(d *decoder) {
	_ = d.short()
	m.Destination = d.shortText()
	m.Source = d.shortText()
	m.RoutingKey = d.shortText()
	d.bits(&m.NoWait)
	m.Arguments = d.table()
}

// ExchangeUnbindOK is the method exchange.unbind-ok.
type ExchangeUnbindOK struct{}

// ID returns ExchangeUnbindOKID.
func (*ExchangeUnbindOK) ID() MethodID { return ExchangeUnbindOKID }

func (m *ExchangeUnbindOK) appendFields(dst []byte) []byte { return dst }

func (m *ExchangeUnbindOK) decodeFields(d *decoder) {}

// QueueDeclare is the method queue.declare.
type QueueDeclare struct {
	Queue      string
	Passive    bool
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	NoWait     bool
	Arguments  Table
}

// ID returns QueueDeclareID.
func (*QueueDeclare) ID() MethodID { return QueueDeclareID }

func (m *QueueDeclare) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendBits(dst, m.Passive, m.Durable, m.Exclusive, m.AutoDelete, m.NoWait)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *QueueDeclare) decodeFields(d *decoder) {
	_ = d.short()
	m.Queue = d.shortText()
	d.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	m.Arguments = d.table()
}

// QueueDeclareOK is the method queue.declare-ok.
type QueueDeclareOK struct {
	Queue     string
	Messages  uint32
	Consumers uint32
}

// ID returns QueueDeclareOKID.
func (*QueueDeclareOK) ID() MethodID { return QueueDeclareOKID }

func (m *QueueDeclareOK) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.Queue)
	dst = binary.BigEndian.AppendUint32(dst, m.Messages)
	dst = binary.BigEndian.AppendUint32(dst, m.Consumers)
	return dst
}

func (m *QueueDeclareOK) decodeFields(d *decoder) {
	m.Queue = d.shortText()
	m.Messages = d.long()
	m.Consumers = d.long()
}

// QueueBind is the method queue.bind.
type QueueBind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  Table
}

// ID returns QueueBindID.
func (*QueueBind) ID() MethodID { return QueueBindID }

func (m *QueueBind) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = appendBits(dst, m.NoWait)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *QueueBind) decodeFields(d *decoder) {
	_ = d.short()
	m.Queue = d.shortText()
	m.Exchange = d.shortText()
	m.RoutingKey = d.shortText()
	d.bits(&m.NoWait)
	m.Arguments = d.table()
}

// QueueBindOK is the method queue.bind-ok.
type QueueBindOK struct{}

// ID returns QueueBindOKID.
func (*QueueBindOK) ID() MethodID { return QueueBindOKID }

func (m *QueueBindOK) appendFields(dst []byte) []byte { return dst }

func (m *QueueBindOK) decodeFields(d *decoder) {}

// QueuePurge is the method queue.purge.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

// ID returns QueuePurgeID.
func (*QueuePurge) ID() MethodID { return QueuePurgeID }

func (m *QueuePurge) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendBits(dst, m.NoWait)
	return dst
}

func (m *QueuePurge) decodeFields(d *decoder) {
	_ = d.short()
	m.Queue = d.shortText()
	d.bits(&m.NoWait)
}

// QueuePurgeOK is the method queue.purge-ok.
type QueuePurgeOK struct {
	Messages uint32
}

// ID returns QueuePurgeOKID.
func (*QueuePurgeOK) ID() MethodID { return QueuePurgeOKID }

func (m *QueuePurgeOK) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, m.Messages)
	return dst
}

func (m *QueuePurgeOK) decodeFields(d *decoder) {
	m.Messages = d.long()
}

// QueueDelete is the method queue.delete.
type QueueDelete struct {
	Queue    string
	IfUnused bool
	IfEmpty  bool
	NoWait   bool
}

// ID returns QueueDeleteID.
func (*QueueDelete) ID() MethodID { return QueueDeleteID }

func (m *QueueDelete) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendBits(dst, m.IfUnused, m.IfEmpty, m.NoWait)
	return dst
}

func (m *QueueDelete) decodeFields(d *decoder) {
	_ = d.short()
	m.Queue = d.shortText()
	d.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOK is the method queue.delete-ok.
type QueueDeleteOK struct {
	Messages uint32
}

// ID returns QueueDeleteOKID.
func (*QueueDeleteOK) ID() MethodID { return QueueDeleteOKID }

func (m *QueueDeleteOK) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, m.Messages)
	return dst
}

func (m *QueueDeleteOK) decodeFields(d *decoder) {
	m.Messages = d.long()
}

// QueueUnbind is the method queue.unbind.
type QueueUnbind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  Table
}

// ID returns QueueUnbindID.
func (*QueueUnbind) ID() MethodID { return QueueUnbindID }

func (m *QueueUnbind) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *QueueUnbind) decodeFields(d *decoder) {
	_ = d.short()
	m.Queue = d.shortText()
	m.Exchange = d.shortText()
	m.RoutingKey = d.shortText()
	m.Arguments = d.table()
}

// QueueUnbindOK is the method queue.unbind-ok.
type QueueUnbindOK struct{}

// ID returns QueueUnbindOKID.
func (*QueueUnbindOK) ID() MethodID { return QueueUnbindOKID }

func (m *QueueUnbindOK) appendFields(dst []byte) []byte { return dst }

func (m *QueueUnbindOK) decodeFields(d *decoder) {}

// BasicQos is the method basic.qos.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

// ID returns BasicQosID.
func (*BasicQos) ID() MethodID { return BasicQosID }

func (m *BasicQos) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, m.PrefetchSize)
	dst = binary.BigEndian.AppendUint16(dst, m.PrefetchCount)
	dst = appendBits(dst, m.Global)
	return dst
}

func (m *BasicQos) decodeFields(d *decoder) {
	m.PrefetchSize = d.long()
	m.PrefetchCount = d.short()
	d.bits(&m.Global)
}

// BasicQosOK is the method basic.qos-ok.
type BasicQosOK struct{}

// ID returns BasicQosOKID.
func (*BasicQosOK) ID() MethodID { return BasicQosOKID }

func (m *BasicQosOK) appendFields(dst []byte) []byte { return dst }

func (m *BasicQosOK) decodeFields(d *decoder) {}

// BasicConsume is the method basic.consume.
type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   Table
}

// ID returns BasicConsumeID.
func (*BasicConsume) ID() MethodID { return BasicConsumeID }

func (m *BasicConsume) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.ConsumerTag)
	dst = appendBits(dst, m.NoLocal, m.NoAck, m.Exclusive, m.NoWait)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *BasicConsume) decodeFields(d *decoder) {
	_ = d.short()
	m.Queue = d.shortText()
	m.ConsumerTag = d.shortText()
	d.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	m.Arguments = d.table()
}

// BasicConsumeOK is the method basic.consume-ok.
type BasicConsumeOK struct {
	ConsumerTag string
}

// ID returns BasicConsumeOKID.
func (*BasicConsumeOK) ID() MethodID { return BasicConsumeOKID }

func (m *BasicConsumeOK) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	return dst
}

func (m *BasicConsumeOK) decodeFields(d *decoder) {
	m.ConsumerTag = d.shortText()
}

// BasicCancel is the method basic.cancel.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

// ID returns BasicCancelID.
func (*BasicCancel) ID() MethodID { return BasicCancelID }

func (m *BasicCancel) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	dst = appendBits(dst, m.NoWait)
	return dst
}

func (m *BasicCancel) decodeFields(d *decoder) {
	m.ConsumerTag = d.shortText()
	d.bits(&m.NoWait)
}

// BasicCancelOK is the method basic.cancel-ok.
type BasicCancelOK struct {
	ConsumerTag string
}

// ID returns BasicCancelOKID.
func (*BasicCancelOK) ID() MethodID { return BasicCancelOKID }

func (m *BasicCancelOK) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	return dst
}

func (m *BasicCancelOK) decodeFields(d *decoder) {
	m.ConsumerTag = d.shortText()
}

// BasicPublish is the method basic.publish.
type BasicPublish struct {
	Exchange   string
	RoutingKey string
	Mandatory  bool
	Immediate  bool
}

// ID returns BasicPublishID.
func (*BasicPublish) ID() MethodID { return BasicPublishID }

func (m *BasicPublish) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = appendBits(dst, m.Mandatory, m.Immediate)
	return dst
}

func (m *BasicPublish) decodeFields(d *decoder) {
	_ = d.short()
	m.Exchange = string(d.shortBytes())
	m.RoutingKey = string(d.shortBytes())
	d.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn is the method basic.return.
type BasicReturn struct {
	Code       Code
	Text       string
	Exchange   string
	RoutingKey string
}

// ID returns BasicReturnID.
func (*BasicReturn) ID() MethodID { return BasicReturnID }

func (m *BasicReturn) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(m.Code))
	dst = appendShortString(dst, m.Text)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	return dst
}

func (m *BasicReturn) decodeFields(d *decoder) {
	m.Code = Code(d.short())
	m.Text = string(d.shortBytes())
	m.Exchange = string(d.shortBytes())
	m.RoutingKey = string(d.shortBytes())
}

// BasicDeliver is the method basic.deliver.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

// ID returns BasicDeliverID.
func (*BasicDeliver) ID() MethodID { return BasicDeliverID }

func (m *BasicDeliver) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = appendBits(dst, m.Redelivered)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	return dst
}

func (m *BasicDeliver) decodeFields(d *decoder) {
	m.ConsumerTag = string(d.shortBytes())
	m.DeliveryTag = d.longlong()
	d.bits(&m.Redelivered)
	m.Exchange = string(d.shortBytes())
	m.RoutingKey = string(d.shortBytes())
}

// BasicGet is the method basic.get.
type BasicGet struct {
	Queue string
	NoAck bool
}

// ID returns BasicGetID.
func (*BasicGet) ID() MethodID { return BasicGetID }

func (m *BasicGet) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendBits(dst, m.NoAck)
	return dst
}

func (m *BasicGet) decodeFields(d *decoder) {
	_ = d.short()
	m.Queue = d.shortText()
	d.bits(&m.NoAck)
}

// BasicGetOK is the method basic.get-ok.
type BasicGetOK struct {
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
	Messages    uint32
}

// ID returns BasicGetOKID.
func (*BasicGetOK) ID() MethodID { return BasicGetOKID }

func (m *BasicGetOK) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = appendBits(dst, m.Redelivered)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = binary.BigEndian.AppendUint32(dst, m.Messages)
	return dst
}

func (m *BasicGetOK) decodeFields(d *decoder) {
	m.DeliveryTag = d.longlong()
	d.bits(&m.Redelivered)
	m.Exchange = string(d.shortBytes())
	m.RoutingKey = string(d.shortBytes())
	m.Messages = d.long()
}

// BasicGetEmpty is the method basic.get-empty.
type BasicGetEmpty struct{}

// ID returns BasicGetEmptyID.
func (*BasicGetEmpty) ID() MethodID { return BasicGetEmptyID }

func (m *BasicGetEmpty) appendFields(dst []byte) []byte {
	dst = appendShortString(dst, "")
	return dst
}

func (m *BasicGetEmpty) decodeFields(d *decoder) {
	_ = d.shortText()
}

// BasicAck is the method basic.ack.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

// ID returns BasicAckID.
func (*BasicAck) ID() MethodID { return BasicAckID }

func (m *BasicAck) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = appendBits(dst, m.Multiple)
	return dst
}

func (m *BasicAck) decodeFields(d *decoder) {
	m.DeliveryTag = d.longlong()
	d.bits(&m.Multiple)
}

// BasicReject is the method basic.reject.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

// ID returns BasicRejectID.
func (*BasicReject) ID() MethodID { return BasicRejectID }

func (m *BasicReject) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = appendBits(dst, m.Requeue)
	return dst
}

func (m *BasicReject) decodeFields(d *decoder) {
	m.DeliveryTag = d.longlong()
	d.bits(&m.Requeue)
}

// BasicRecoverAsync is the method basic.recover-async.
type BasicRecoverAsync struct {
	Requeue bool
}

// ID returns BasicRecoverAsyncID.
func (*BasicRecoverAsync) ID() MethodID { return BasicRecoverAsyncID }

func (m *BasicRecoverAsync) appendFields(dst []byte) []byte {
	dst = appendBits(dst, m.Requeue)
	return dst
}

func (m *BasicRecoverAsync) decodeFields(d *decoder) {
	d.bits(&m.Requeue)
}

// BasicRecover is the method basic.recover.
type BasicRecover struct {
	Requeue bool
}

// ID returns BasicRecoverID.
func (*BasicRecover) ID() MethodID { return BasicRecoverID }

func (m *BasicRecover) appendFields(dst []byte) []byte {
	dst = appendBits(dst, m.Requeue)
	return dst
}

func (m *BasicRecover) decodeFields(d *decoder) {
	d.bits(&m.Requeue)
}

// BasicRecoverOK is the method basic.recover-ok.
type BasicRecoverOK struct{}

// ID returns BasicRecoverOKID.
func (*BasicRecoverOK) ID() MethodID { return BasicRecoverOKID }

func (m *BasicRecoverOK) appendFields(dst []byte) []byte { return dst }

func (m *BasicRecoverOK) decodeFields(d *decoder) {}

// BasicNack is the method basic.nack.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

// ID returns BasicNackID.
func (*BasicNack) ID() MethodID { return BasicNackID }

func (m *BasicNack) appendFields(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = appendBits(dst, m.Multiple, m.Requeue)
	return dst
}

func (m *BasicNack) decodeFields(d *decoder) {
	m.DeliveryTag = d.longlong()
	d.bits(&m.Multiple, &m.Requeue)
}

// ConfirmSelect is the method confirm.select.
type ConfirmSelect struct {
	NoWait bool
}

// ID returns ConfirmSelectID.
func (*ConfirmSelect) ID() MethodID { return ConfirmSelectID }

func (m *ConfirmSelect) appendFields(dst []byte) []byte {
	dst = appendBits(dst, m.NoWait)
	return dst
}

func (m *ConfirmSelect) decodeFields(d *decoder) {
	d.bits(&m.NoWait)
}

// ConfirmSelectOK is the method confirm.select-ok.
type ConfirmSelectOK struct{}

// ID returns ConfirmSelectOKID.
func (*ConfirmSelectOK) ID() MethodID { return ConfirmSelectOKID }

func (m *ConfirmSelectOK) appendFields(dst []byte) []byte { return dst }

func (m *ConfirmSelectOK) decodeFields(d *decoder) {}

// TxSelect is the method tx.select.
type TxSelect struct{}

// ID returns TxSelectID.
func (*TxSelect) ID() MethodID { return TxSelectID }

func (m *TxSelect) appendFields(dst []byte) []byte { return dst }

func (m *TxSelect) decodeFields(d *decoder) {}

// TxSelectOK is the method tx.select-ok.
type TxSelectOK struct{}

// ID returns TxSelectOKID.
func (*TxSelectOK) ID() MethodID { return TxSelectOKID }

func (m *TxSelectOK) appendFields(dst []byte) []byte { return dst }

func (m *TxSelectOK) decodeFields(d *decoder) {}

// TxCommit is the method tx.commit.
type TxCommit struct{}

// ID returns TxCommitID.
func (*TxCommit) ID() MethodID { return TxCommitID }

func (m *TxCommit) appendFields(dst []byte) []byte { return dst }

func (m *TxCommit) decodeFields(d *decoder) {}

// TxCommitOK is the method tx.commit-ok.
type TxCommitOK struct{}

// ID returns TxCommitOKID.
func (*TxCommitOK) ID() MethodID { return TxCommitOKID }

func (m *TxCommitOK) appendFields(dst []byte) []byte { return dst }

func (m *TxCommitOK) decodeFields(d *decoder) {}

// TxRollback is the method tx.rollback.
type TxRollback struct{}

// ID returns TxRollbackID.
func (*TxRollback) ID() MethodID { return TxRollbackID }

func (m *TxRollback) appendFields(dst []byte) []byte { return dst }

func (m *TxRollback) decodeFields(d *decoder) {}

// TxRollbackOK is the method tx.rollback-ok.
type TxRollbackOK struct{}

// ID returns TxRollbackOKID.
func (*TxRollbackOK) ID() MethodID { return TxRollbackOKID }

func (m *TxRollbackOK) appendFields(dst []byte) []byte { return dst }

func (m *TxRollbackOK) decodeFields(d *decoder) {}
