package api

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

var update = flag.Bool("update", false, "write openapi.json")

// The document is made here and not by the server, because every hook would pay for Huma's start-up.
func TestTheOpenAPIDocumentDescribesTheRoutes(t *testing.T) {
	want, err := json.MarshalIndent(openAPI(new(api).routes()), "", " ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile("openapi.json", want, 0o644)
	} else if err == nil && string(want) != strings.ReplaceAll(document, "\r\n", "\n") {
		t.Error("openapi.json is out of date: run go generate ./internal/server/api")
	}
	if err != nil {
		t.Fatal(err)
	}
}

// openAPI describes routes. Huma derives the schemas from the Go types; it
// does not serve them, because its validation parses each body a second time
// and would not refuse repeated keys.
func openAPI(routes []*route) *huma.OpenAPI {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	describeEnum[approval.Risk](schemas)
	describeEnum[approval.Environment](schemas)
	describeEnum[approval.Radius](schemas)
	describeEnum[approval.ActionType](schemas)
	describeEnum[approval.Verdict](schemas)
	describeEnum[approval.State](schemas)
	describeEnum[approval.Choice](schemas)
	describeEnum[approval.Scope](schemas)
	describeEnum[approval.Role](schemas)
	describeEnum[approval.ExecutionState](schemas)
	describeEnum[approval.ReviewState](schemas)
	describeEnum[approval.ItemKind](schemas)
	describeEnum[approval.ItemState](schemas)
	describeEnum[approval.ItemChoice](schemas)
	describeEnum[approval.FileMode](schemas)
	describeEnum[approval.ChangeKind](schemas)
	describeEnum[approval.TimeoutFallback](schemas)
	describeEnum[approval.RejectFallback](schemas)
	schemas.RegisterTypeAlias(reflect.TypeFor[approval.Outcome](), reflect.TypeFor[*string]())
	schemas.RegisterTypeAlias(reflect.TypeFor[policy.Settings](), reflect.TypeFor[map[string]any]())

	doc := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Fermata", Version: "1", Description: "The approval gate for AI agents."},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
		Security: []map[string][]string{{"token": {}}},
	}
	for _, rt := range routes {
		doc.AddOperation(rt.operation(schemas))
	}
	return doc
}

func (rt *route) operation(schemas huma.Registry) *huma.Operation {
	content := func(media string, t reflect.Type) map[string]*huma.MediaType {
		if media == "" {
			return nil
		}
		if t == nil {
			t = reflect.TypeFor[string]()
		}
		return map[string]*huma.MediaType{media: {Schema: schemas.Schema(t, true, "")}}
	}
	o := &huma.Operation{
		Method: rt.method, Path: rt.path, Summary: rt.summary,
		OperationID: strings.ToLower(rt.method) + strings.NewReplacer("/v1", "", "/", "-", "{", "by-", "}", "").Replace(rt.path),
		Extensions:  map[string]any{"x-who": rt.who},
		Responses: map[string]*huma.Response{"default": {
			Description: "A problem", Content: content("application/problem+json", reflect.TypeFor[approval.Problem]()),
		}},
	}
	text := &huma.Schema{Type: huma.TypeString}
	for part := range strings.SplitSeq(rt.path, "/") {
		if name := strings.Trim(part, "{}"); name != part {
			o.Parameters = append(o.Parameters, &huma.Param{Name: name, In: "path", Required: true, Schema: text})
		}
	}
	for _, name := range rt.query {
		o.Parameters = append(o.Parameters, &huma.Param{Name: name, In: "query", Schema: text})
	}
	if rt.in != nil && rt.in != reflect.TypeFor[none]() {
		o.RequestBody = &huma.RequestBody{Required: true, Content: content("application/json", rt.in)}
	}
	for _, status := range rt.statuses {
		o.Responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: content(rt.media, rt.out)}
	}
	return o
}

type named interface{ Names() []string }

func describeEnum[T named](schemas huma.Registry) {
	schemas.RegisterTypeAlias(reflect.TypeFor[T](), reflect.TypeFor[enum[T]]())
}

type enum[T named] struct{}

// Schema implements [huma.SchemaProvider].
func (enum[T]) Schema(huma.Registry) *huma.Schema {
	var value T
	s := &huma.Schema{Type: huma.TypeString}
	for _, name := range value.Names() {
		s.Enum = append(s.Enum, name)
	}
	return s
}
