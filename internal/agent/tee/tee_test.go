package tee_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/tee"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/modeltest"
)

const apiKey = "opaque-credential"

// A rig is a scripted model server with a tee in front.
type rig struct {
	t               testing.TB
	model, front    *httptest.Server
	client          *http.Client
	reports         chan approval.TeeReport
	upstreamRequest atomic.Int64
}

func newRig(t testing.TB, model http.HandlerFunc, report func(context.Context, approval.TeeReport) error) *rig {
	r := &rig{t: t, reports: make(chan approval.TeeReport, 64), client: &http.Client{
		Transport: &http.Transport{DisableCompression: true}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	r.model = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.upstreamRequest.Add(1)
		w.Header()["Date"] = nil
		model(w, req)
	}))
	t.Cleanup(r.model.Close)
	if report == nil {
		report = func(_ context.Context, report approval.TeeReport) error {
			r.reports <- report
			return nil
		}
	}
	proxy, err := tee.New(tee.Options{Upstream: r.model.URL + "/base", Report: report, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	r.front = httptest.NewServer(proxy)
	t.Cleanup(r.front.Close)
	go proxy.Run(t.Context())
	return r
}

func review(d dialect.Dialect) string {
	return modeltest.Request(d, modeltest.Policy, modeltest.Sections("bash", `{"command":"ls"}`))
}

// An outcome is all that a client can tell of an exchange.
type outcome struct {
	Status int
	Header http.Header
	Body   string
	Broken bool
}

func (r *rig) open(ctx context.Context, url, body string, header ...string) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	req.Header.Set("X-Api-Key", apiKey)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return r.client.Do(req)
}

func (r *rig) post(url, body string, header ...string) outcome {
	resp, err := r.open(r.t.Context(), url, body, header...)
	if err != nil {
		return outcome{Broken: true}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return outcome{resp.StatusCode, resp.Header, string(data), err != nil}
}

// same sends a request with and without the tee, and fails if the client can tell.
func (r *rig) same(query, body string, header ...string) outcome {
	r.t.Helper()
	before := r.upstreamRequest.Load()
	direct, teed := r.post(r.model.URL+"/base/v1/x?"+query, body, header...), r.post(r.front.URL+"/v1/x?"+query, body, header...)
	if diff := cmp.Diff(direct, teed); diff != "" || r.upstreamRequest.Load() != before+2 {
		r.t.Fatalf("with %q the upstream got %d requests, and the client (-direct +teed):\n%s", query, r.upstreamRequest.Load()-before, diff)
	}
	return teed
}

// record returns the next report that has one.
func (r *rig) record() approval.TeeReport {
	r.t.Helper()
	for timeout := time.After(20 * time.Second); ; {
		select {
		case report := <-r.reports:
			if report.Record != nil {
				return report
			}
		case <-timeout:
			r.t.Fatal("no record came")
		}
	}
}

func (r *rig) want(verdict approval.Opinion, ending approval.Ending) *approval.AutoReview {
	r.t.Helper()
	got := r.record().Record
	if got.Verdict != verdict || got.Ending != ending {
		r.t.Fatalf("the record is %s and %s (%s), want %s and %s", got.Verdict, got.Ending, got.Fault, verdict, ending)
	}
	return got
}

// script serves a stream in two writes, parted at the query's offset. After the
// first it can also break the connection, or wait until the client has gone.
func script(stream, encoding string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		at, _ := strconv.Atoi(r.FormValue("at"))
		w.Header().Set("Content-Type", "text/event-stream")
		if encoding != "" {
			w.Header().Set("Content-Encoding", encoding)
		}
		_, _ = io.WriteString(w, stream[:at])
		w.(http.Flusher).Flush()
		switch r.FormValue("then") {
		case "break":
			panic(http.ErrAbortHandler)
		case "wait":
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, stream[at:])
	}
}

func eachDialect(t *testing.T, test func(t *testing.T, request, stream string)) {
	for _, d := range modeltest.Dialects() {
		t.Run(string(d), func(t *testing.T) { test(t, review(d), modeltest.Stream(d, "想一想", modeltest.Allow)) })
	}
}

func TestAStreamSplitAtEveryOffsetPassesAndIsRecorded(t *testing.T) {
	eachDialect(t, func(t *testing.T, request, stream string) {
		r, step := newRig(t, script(stream, ""), nil), 1
		if testing.Short() {
			step = 23
		}
		for at := 0; at <= len(stream); at += step {
			if got := r.same(fmt.Sprint("at=", at), request); got.Body != stream {
				t.Fatalf("split at %d: %+v", at, got)
			}
			if got := r.want("allow", "stop"); got.Reasoning != "想一想" || got.RawText != modeltest.Allow {
				t.Fatalf("split at %d: %+v", at, got)
			}
		}
	})
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestCompressedBodiesPassAsTheyAre(t *testing.T) {
	eachDialect(t, func(t *testing.T, request, stream string) {
		r := newRig(t, script(gzipped(stream), "gzip"), nil)
		r.same("at=20", gzipped(request), "Accept-Encoding", "gzip", "Content-Encoding", "gzip")
		r.want("allow", "stop")
		r.same("at=60&then=break", request, "Accept-Encoding", "gzip")
		r.want("failed", "truncated")

		r = newRig(t, script("opaque", "br"), nil)
		r.same("", request)
		r.want("failed", "unreadable")
	})
	packer, _ := zstd.NewWriter(nil)
	request := modeltest.Request(dialect.Responses, "Judge.", ">>> APPROVAL REQUEST START", `{"tool":"shell"}`, ">>> APPROVAL REQUEST END")
	r := newRig(t, script(modeltest.Stream(dialect.Responses, "", `{"outcome":"deny"}`), ""), nil)
	r.same("", string(packer.EncodeAll([]byte(request), nil)), "Content-Encoding", "zstd", "X-Openai-Subagent", "guardian")
	r.want("deny", "stop")
}

func TestABrokenStreamBreaksTheClientsToo(t *testing.T) {
	eachDialect(t, func(t *testing.T, request, stream string) {
		r := newRig(t, script(stream, ""), nil)
		for _, at := range []int{0, 1, len(stream) / 2, len(stream) - 3} {
			if got := r.same(fmt.Sprintf("at=%d&then=break", at), request); !got.Broken || got.Body != stream[:at] {
				t.Fatalf("cut at %d: %+v", at, got)
			}
			r.want("failed", "truncated")
		}
	})
}

// The server sends nothing more until the client has gone, so this also shows
// that no chunk is held back, and that the hang-up reaches the server.
func TestAClientThatHangsUp(t *testing.T) {
	eachDialect(t, func(t *testing.T, request, stream string) {
		r := newRig(t, script(stream, ""), nil)
		for at, want := range map[int]approval.AutoReview{100: {Verdict: "failed", Ending: "cancelled"}, len(stream): {Verdict: "allow", Ending: "stop"}} {
			resp, err := r.open(t.Context(), fmt.Sprintf("%s?at=%d&then=wait", r.front.URL, at), request)
			if err != nil {
				t.Fatal(err)
			}
			got := make([]byte, at)
			if _, err := io.ReadFull(resp.Body, got); err != nil || string(got) != stream[:at] {
				t.Fatalf("read %q, %v", got, err)
			}
			resp.Body.Close()
			r.want(want.Verdict, want.Ending)
		}
	})
}

func TestNoFaultOfTheRecorderReachesTheClient(t *testing.T) {
	for name, fault := range map[string]func(t *testing.T) error{
		"panics": func(*testing.T) error { panic("oops") },
		"hangs":  func(t *testing.T) error { <-t.Context().Done(); return t.Context().Err() },
		"fails":  func(*testing.T) error { return errors.New("the gate is down") },
	} {
		t.Run(name, func(t *testing.T) {
			eachDialect(t, func(t *testing.T, request, stream string) {
				r := newRig(t, script(stream, ""), func(context.Context, approval.TeeReport) error { return fault(t) })
				calls := 3
				if name == "hangs" {
					calls = 270 // more than can wait
				}
				for range calls {
					r.same("at=9", request)
				}
			})
		})
	}
}

func TestALostRecordIsCounted(t *testing.T) {
	var r *rig
	var failed atomic.Bool
	r = newRig(t, script(modeltest.Stream(dialect.Chat, "", modeltest.Allow), ""), func(_ context.Context, report approval.TeeReport) error {
		if report.Record != nil && !failed.Swap(true) {
			panic("oops")
		} else if report.Record != nil {
			r.reports <- report
		}
		return nil
	})
	r.same("", review(dialect.Chat))
	r.same("", review(dialect.Chat))
	if got := r.record(); got.Dropped != 1 {
		t.Errorf("%d were dropped, want 1", got.Dropped)
	}
}

func TestTheUpstreamGetsTheSameRequest(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		w.Header()["Content-Type"] = nil
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprintln(w, req.Method, req.Host, req.RequestURI, req.Header, req.ContentLength, wire.Digest(string(body)))
	}, nil)
	for _, body := range []string{"", review(dialect.Chat), strings.Repeat("x", 9<<20)} {
		r.same("a=1;b=%2F", body, "X-Forwarded-For", "client", "Anthropic-Beta", "novel")
	}
}

func TestErrorsPassAndKeepNoCredential(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if req.FormValue("silent") != "" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "<h1>No use for "+req.Header.Get("X-Api-Key"), http.StatusBadGateway)
	}, nil)
	if got := r.same("", review(dialect.Chat)); got.Status != http.StatusBadGateway {
		t.Errorf("got %+v", got)
	}
	doc, _ := wire.Marshal(r.want("failed", "provider_error"))
	if text := string(doc); !strings.Contains(text, "HTTP 502") || strings.Contains(text, apiKey) || strings.Contains(text, "session log") {
		t.Errorf("the record is %s", doc)
	}
	r.same("silent=1", review(dialect.Chat))
	r.want("failed", "unreachable")
	r.model.Close()
	if got := r.post(r.front.URL, review(dialect.Chat)); !got.Broken {
		t.Errorf("with no upstream, the client got %+v", got)
	}
	r.want("failed", "unreachable")
}

func TestOtherTrafficLeavesAtMostACount(t *testing.T) {
	r := newRig(t, script(modeltest.Stream(dialect.Chat, "", modeltest.Allow), ""), nil)
	r.same("", modeltest.Request(dialect.Chat, "You help with code.", "What is REVIEW_POLICY?"))
	r.same("", modeltest.Request(dialect.Chat, modeltest.Policy, "A layout of the future"))
	r.same("", review(dialect.Chat))
	if got := r.record(); got.Suspected != 1 || got.Record.Tool != "bash" {
		t.Errorf("the first record comes in %+v", got)
	}
}

// endless serves as many KiB as the query asks for.
func endless(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	n, _ := strconv.Atoi(r.FormValue("kib"))
	chunk := make([]byte, 32<<10)
	for range n / 32 {
		_, _ = w.Write(chunk)
	}
}

func (r *rig) drain(url, body string) {
	resp, err := r.open(r.t.Context(), url, body)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		r.t.Fatal(err)
	}
}

func TestAnUnrecordedStreamIsNotKept(t *testing.T) {
	r := newRig(t, endless, nil)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.drain(r.front.URL+"?kib=32768", `{"messages":[]}`)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 2<<20 {
		t.Errorf("passing 32 MiB allocated %d bytes", used)
	}
}

func discard(context.Context, approval.TeeReport) error { return nil }

// BenchmarkFirstByte reports the median time to the first byte of a reply,
// with and without the tee, taking turns.
func BenchmarkFirstByte(b *testing.B) {
	for name, request := range map[string]string{
		"review":       review(dialect.Chat),
		"chat_100_KiB": modeltest.Request(dialect.Chat, "You help with code.", strings.Repeat("Some words. ", 100<<10/12)),
	} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, script(modeltest.Stream(dialect.Chat, "hm", modeltest.Allow), ""), discard)
			var took [2][]time.Duration
			for b.Loop() {
				for i, url := range []string{r.model.URL, r.front.URL} {
					start := time.Now()
					resp, err := r.open(b.Context(), url+"?at=9", request)
					if err != nil {
						b.Fatal(err)
					}
					_, _ = io.CopyN(io.Discard, resp.Body, 1)
					took[i] = append(took[i], time.Since(start))
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			}
			median := func(d []time.Duration) float64 { slices.Sort(d); return float64(d[len(d)/2].Microseconds()) }
			b.ReportMetric(median(took[0]), "direct-µs")
			b.ReportMetric(median(took[1])-median(took[0]), "added-µs")
		})
	}
}

func BenchmarkUnrecordedStream(b *testing.B) {
	for _, mib := range []int{1, 16, 256} {
		b.Run(fmt.Sprint(mib, "_MiB"), func(b *testing.B) {
			r := newRig(b, endless, discard)
			b.ReportAllocs()
			for b.Loop() {
				r.drain(fmt.Sprint(r.front.URL, "?kib=", mib<<10), `{"messages":[]}`)
			}
		})
	}
}
