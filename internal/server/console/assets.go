package console

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

//go:embed static
var staticFiles embed.FS

type bundle struct {
	// version changes with any file, so browsers may keep each for ever.
	version string
	files   map[string][]byte
}

// assets joins the style sheets into console.css and the scripts into
// console.js, in the order of their names. Other files stay as they are.
var assets = sync.OnceValue(func() bundle {
	b := bundle{files: map[string][]byte{}}
	names, _ := fs.Glob(staticFiles, "static/*") // the pattern is valid
	for _, name := range names {
		data, _ := staticFiles.ReadFile(name) // it was just listed
		if name = path.Base(name); path.Ext(name) == ".css" || path.Ext(name) == ".js" {
			name = "console" + path.Ext(name)
		}
		b.files[name] = append(b.files[name], data...)
		b.version = wire.Digest(b.version, string(data))[:12]
	}
	return b
})

func assetURL(name string) string { return "/static/" + assets().version + "/" + name }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	data, ok := assets().files[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	// During an upgrade, a page may come from a replica with other files.
	if r.PathValue("version") == assets().version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
