package feishu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// The fields of a frame, and of each of its headers.
const (
	fieldSeq, fieldLog, fieldService, fieldMethod, fieldHeader, fieldPayload = 1, 2, 3, 4, 5, 8
	fieldKey, fieldValue                                                     = 1, 2
)

// A field is one of a protocol buffer: a number, or if data is not nil, bytes.
type field struct {
	tag, number uint64
	data        []byte
}

type frame []field

var errFrame = errors.New("a frame of the long connection is broken")

func decode(data []byte) (f frame, err error) {
	for len(data) > 0 {
		key, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, errFrame
		}
		value, m := binary.Uvarint(data[n:])
		if m <= 0 {
			return nil, errFrame
		}
		switch data = data[n+m:]; {
		case key&7 == 0:
			f = append(f, field{tag: key >> 3, number: value})
		case key&7 == 2 && value <= uint64(len(data)):
			f, data = append(f, field{tag: key >> 3, data: data[:value]}), data[value:]
		default:
			return nil, errFrame
		}
	}
	return f, nil
}

func (f frame) encode() (out []byte) {
	for _, x := range f {
		if x.data == nil {
			out = binary.AppendUvarint(binary.AppendUvarint(out, x.tag<<3), x.number)
		} else {
			out = append(binary.AppendUvarint(binary.AppendUvarint(out, x.tag<<3|2), uint64(len(x.data))), x.data...)
		}
	}
	return out
}

func (f frame) bytes(tag uint64) []byte {
	if i := slices.IndexFunc(f, func(x field) bool { return x.tag == tag }); i >= 0 {
		return f[i].data
	}
	return nil
}

func (f frame) header(key string) string {
	for _, x := range f {
		if x.tag != fieldHeader {
			continue
		}
		if h, _ := decode(x.data); string(h.bytes(fieldKey)) == key {
			return string(h.bytes(fieldValue))
		}
	}
	return ""
}

func header(key, value string) field {
	return field{tag: fieldHeader, data: frame{{tag: fieldKey, data: []byte(key)}, {tag: fieldValue, data: []byte(value)}}.encode()}
}

// A joiner puts together events that come in several frames.
type joiner map[string][][]byte

func (j joiner) add(f frame) (payload []byte, whole bool) {
	const mostParts, mostEvents = 16, 4
	sum, _ := strconv.Atoi(f.header("sum"))
	seq, _ := strconv.Atoi(f.header("seq"))
	if sum <= 1 {
		return f.bytes(fieldPayload), true
	}
	id := f.header("message_id")
	if len(j[id]) != sum && sum <= mostParts {
		if len(j) >= mostEvents {
			clear(j) // what goes unacknowledged comes again
		}
		j[id] = make([][]byte, sum)
	}
	parts := j[id]
	if seq < 0 || seq >= len(parts) {
		return nil, false
	}
	if parts[seq] = f.bytes(fieldPayload); slices.ContainsFunc(parts, func(p []byte) bool { return p == nil }) {
		return nil, false
	}
	delete(j, id)
	return bytes.Join(parts, nil), true
}

func (s *service) Listen(ctx context.Context, in channel.Inbox) error {
	if s.encryptKey != "" {
		return errors.ErrUnsupported
	}
	var endpoint struct {
		Data struct {
			URL          string
			ClientConfig struct{ PingInterval int }
		} `json:"data"`
	}
	asking, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	if err := s.do(asking, http.MethodPost, "/callback/ws/endpoint", remote.Object{"AppID": s.appID, "AppSecret": s.appSecret}, &endpoint); err != nil {
		return err
	}
	socket, err := remote.Dial(ctx, endpoint.Data.URL)
	if err != nil {
		return err
	}
	defer socket.Close()
	in.Connected()
	address, _ := url.Parse(endpoint.Data.URL) // it has just been dialled
	id, _ := strconv.ParseUint(address.Query().Get("service_id"), 10, 31)
	ping := frame{{tag: fieldSeq}, {tag: fieldLog}, {tag: fieldService, number: id}, {tag: fieldMethod}, header("type", "ping")}.encode()
	interval := time.Duration(cmp.Or(max(endpoint.Data.ClientConfig.PingInterval, 0), 120)) * time.Second
	socket.Every(interval, func() error { return socket.Write(ping) })
	for parts := (joiner{}); ; {
		data, err := socket.Read(2*interval + remote.Timeout) // each ping brings a pong
		if err != nil {
			return err
		}
		f, err := decode(data)
		if err != nil {
			return err
		}
		if kind := f.header("type"); kind != "event" && kind != "card" {
			continue
		}
		if payload, whole := parts.add(f); whole {
			if err := socket.Write(s.acknowledge(ctx, f, payload, in)); err != nil {
				return err
			}
		}
	}
}

// acknowledge handles an event, and returns its last frame with the answer in place of the payload.
func (s *service) acknowledge(ctx context.Context, f frame, payload []byte, in channel.Inbox) []byte {
	start, code := time.Now(), http.StatusOK
	answer, err := s.take(ctx, payload, in)
	if err != nil {
		code = http.StatusInternalServerError
	}
	payload, _ = wire.Marshal(remote.Object{"code": code, "data": answer}) // bytes become base64
	f = slices.DeleteFunc(f, func(x field) bool { return x.tag == fieldPayload })
	return append(f, header("biz_rt", strconv.FormatInt(time.Since(start).Milliseconds(), 10)), field{tag: fieldPayload, data: payload}).encode()
}
