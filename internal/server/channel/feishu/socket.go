package feishu

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// The protocol buffer field numbers of a frame, and of each of its headers.
const (
	fieldSeq, fieldLog, fieldService, fieldMethod, fieldHeader, fieldPayload = 1, 2, 3, 4, 5, 8
	fieldKey, fieldValue                                                     = 1, 2
)

// A frame is one message of the long connection.
type frame struct {
	headers map[string]string
	payload []byte
	// envelope is every field but the payload, still encoded. An acknowledgement repeats it.
	envelope []byte
}

// eachField calls visit with each field of a message: its number, its encoding, and its bytes if it has any.
func eachField(message []byte, visit func(number protowire.Number, encoded, value []byte)) error {
	for len(message) > 0 {
		number, _, n := protowire.ConsumeField(message)
		if n < 0 {
			return fmt.Errorf("a frame of the long connection is broken: %w", protowire.ParseError(n))
		}
		value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):n])
		visit(number, message[:n], value)
		message = message[n:]
	}
	return nil
}

func decode(data []byte) (frame, error) {
	f := frame{headers: map[string]string{}}
	err := eachField(data, func(number protowire.Number, encoded, value []byte) {
		if number == fieldPayload {
			f.payload = value
			return
		}
		if f.envelope = append(f.envelope, encoded...); number == fieldHeader {
			header := map[protowire.Number]string{}
			_ = eachField(value, func(n protowire.Number, _, text []byte) { header[n] = string(text) }) // a broken header counts as missing
			f.headers[header[fieldKey]] = header[fieldValue]
		}
	})
	return f, err
}

func appendBytes(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

func appendHeader(message []byte, key, value string) []byte {
	return appendBytes(message, fieldHeader, appendBytes(appendBytes(nil, fieldKey, []byte(key)), fieldValue, []byte(value)))
}

// A joiner puts together events that come in several frames.
type joiner map[string][][]byte

func (j joiner) add(f frame) (payload []byte, whole bool) {
	const maxParts, maxEvents = 16, 4
	sum, _ := strconv.Atoi(f.headers["sum"])
	seq, _ := strconv.Atoi(f.headers["seq"])
	if sum <= 1 {
		return f.payload, true
	}
	id := f.headers["message_id"]
	if len(j[id]) != sum && sum <= maxParts {
		if len(j) >= maxEvents {
			clear(j) // Feishu resends what was not acknowledged
		}
		j[id] = make([][]byte, sum)
	}
	parts := j[id]
	if seq < 0 || seq >= len(parts) {
		return nil, false
	}
	if parts[seq] = f.payload; slices.ContainsFunc(parts, func(p []byte) bool { return p == nil }) {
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
	var ping []byte
	for _, field := range [][2]uint64{{fieldSeq, 0}, {fieldLog, 0}, {fieldService, id}, {fieldMethod, 0}} {
		ping = protowire.AppendVarint(protowire.AppendTag(ping, protowire.Number(field[0]), protowire.VarintType), field[1])
	}
	ping = appendHeader(ping, "type", "ping")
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
		if kind := f.headers["type"]; kind != "event" && kind != "card" {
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
	return appendBytes(appendHeader(f.envelope, "biz_rt", strconv.FormatInt(time.Since(start).Milliseconds(), 10)), fieldPayload, payload)
}
