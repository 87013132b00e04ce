// Package server wires the store, the gate and its doors together, and starts
// and stops them.
package server

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server/api"
	"github.com/fermata-gate/fermata/internal/server/autoreview"
	"github.com/fermata-gate/fermata/internal/server/console"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/delivery"
	"github.com/fermata-gate/fermata/internal/server/delivery/route"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
	"github.com/fermata-gate/fermata/internal/server/monitor"
	"github.com/fermata-gate/fermata/internal/server/oncall"
	"github.com/fermata-gate/fermata/internal/server/reviews"
	"github.com/fermata-gate/fermata/internal/server/settings"
	"github.com/fermata-gate/fermata/internal/server/store"
	"github.com/fermata-gate/fermata/internal/server/target"
	"github.com/fermata-gate/fermata/internal/server/target/findings"
	"github.com/fermata-gate/fermata/internal/server/target/postgres"
	"github.com/fermata-gate/fermata/internal/server/target/web"
)

// The files in the data folder.
const (
	DatabaseFile   = "fermata.db"
	SigningKeyFile = "signing.key"
)

// Options configure a server. Only DataDir is required.
type Options struct {
	Listen string
	// ListenPostgres is the address of the PostgreSQL door. Without one, it stays closed.
	ListenPostgres string
	DataDir        string
	// DB is a PostgreSQL URL. Without one, SQLite in DataDir is used.
	DB string
	// ConfigFile is watched for changes. With ConfigOptional it may be absent.
	// Without settings, the policy that the database has stays in force.
	ConfigFile     string
	ConfigOptional bool
	SigningKeyFile string
	// AdminToken, if set, becomes the token of the admin "admin".
	AdminToken string
	// Desktop notifies this machine's desktop while the settings have no `channels`.
	Desktop bool
	// Clock replaces the real one, for tests.
	Clock func() time.Time
	// Fault fails the database, for tests.
	Fault store.Fault
	Log   *slog.Logger
}

// A Server is a running gate.
type Server struct {
	// URL reaches the server from this machine.
	URL string
	// PostgresAddress does so for the PostgreSQL door, if it is open.
	PostgresAddress string
	Gate            *gate.Gate
	Identity        *identity.Service
	Channels        *delivery.Hub
	Targets         *target.Service
	// AdminToken and AgentToken are those that this start made, if it was the first.
	AdminToken, AgentToken string

	opts        Options
	log         *slog.Logger
	store       *store.Store
	router      route.Router
	targets     target.Set
	onCall      *oncall.Board
	monitor     *monitor.Monitor
	reviews     *reviews.Service
	dashboard   *dashboard.Service
	autoReviews *autoreview.Service
	pruneNow    chan struct{}
	http        *http.Server
	postgresTLS *tls.Config
	settings    atomic.Pointer[settings.File]
	stop        context.CancelFunc
	workers     sync.WaitGroup
	// reloading keeps two reloads from mixing their settings.
	reloading sync.Mutex
}

// Start returns once the server is answering. The checks that need no data
// come first, so that a start which fails on them changes nothing.
func Start(ctx context.Context, o Options) (*Server, error) {
	o.SigningKeyFile = cmp.Or(o.SigningKeyFile, filepath.Join(o.DataDir, SigningKeyFile))
	s := &Server{opts: o, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))}
	s.onCall, s.pruneNow = oncall.NewBoard(s.log), make(chan struct{}, 1)
	stamp := s.settingsStamp()
	file, err := s.readSettings()
	if err != nil {
		return nil, err
	}
	s.settings.Store(cmp.Or(file, &settings.File{}))
	listener, err := net.Listen("tcp", cmp.Or(o.Listen, home.DefaultListen))
	if err != nil {
		return nil, fmt.Errorf("cannot listen (choose another address with --listen): %w", err)
	}
	address := localAddress(listener)
	s.URL = "http://" + address
	if listener, err = s.secure(listener); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	door, err := s.listenPostgres()
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if err := s.open(ctx, file, address); err != nil {
		if door != nil {
			err = errors.Join(err, door.Close())
		}
		if s.Channels != nil {
			s.Channels.Close()
		}
		if s.store != nil {
			err = errors.Join(err, s.store.Close())
		}
		return nil, errors.Join(err, listener.Close())
	}

	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.workers.Go(func() { s.Gate.Run(ctx) })
	s.workers.Go(func() { s.autoReviews.Run(ctx) })
	s.workers.Go(func() { s.onCall.Run(ctx) })
	s.workers.Go(func() { s.enforceRetention(ctx) })
	s.workers.Go(func() { s.watchSettings(ctx, stamp) })
	if door != nil {
		s.workers.Go(func() { door.Serve(ctx, postgres.Options{Gate: s.Gate, Targets: s.Targets, Log: s.log}) })
	}
	s.serve(listener)
	return s, nil
}

// open brings up the store and the gate.
func (s *Server) open(ctx context.Context, file *settings.File, address string) (err error) {
	o := s.opts
	if err := os.MkdirAll(o.DataDir, 0o700); err != nil {
		return fmt.Errorf("the data folder: %w", err)
	}
	s.store, err = store.Open(ctx, store.Options{URL: o.DB, Path: filepath.Join(o.DataDir, DatabaseFile), Clock: o.Clock, Fault: o.Fault, Log: s.log})
	if err != nil {
		return err
	}
	signer, err := s.signer(ctx)
	if err != nil {
		return err
	}
	own := risk.Own{Addresses: []string{address, s.publicURL()}}
	for _, path := range []string{o.DataDir, o.ConfigFile, settings.SecretsDir(o.ConfigFile), o.SigningKeyFile} {
		if abs, err := filepath.Abs(path); path != "" && err == nil {
			own.Paths = append(own.Paths, abs)
		}
	}
	finder := &findings.Finder{Targets: &s.targets, Lookups: func() []target.Lookup { return s.settings.Load().Lookups }, Log: s.log}
	s.Gate, err = gate.New(ctx, gate.Options{Store: s.store, Signer: signer, Outbox: &s.router, Own: own, PublicURL: s.publicURL, OnCall: s.onCall.Shift, Reviews: reviews.Steps{}, Finder: finder, Log: s.log})
	if err != nil {
		return err
	}
	s.Targets = target.NewService(s.Gate, &s.targets, s.log)
	s.Identity, s.reviews = identity.New(s.Gate), reviews.New(s.Gate)
	s.dashboard, s.autoReviews = dashboard.New(s.Gate), autoreview.New(s.Gate, s.store, s.log)
	if s.monitor, err = monitor.New(ctx, s.Gate, s.dashboard, s.store, s.onCall); err != nil {
		return err
	}
	s.Channels = delivery.NewHub(s.Gate, s.Identity, s.store, s.log)
	channels, err := s.routeChannels(s.settings.Load())
	if err != nil {
		return err
	}
	// A restore ends before any channel starts, or an old approval form could be read first.
	if err := s.Gate.FinishRestore(ctx, gate.System); err != nil {
		return err
	}
	s.Channels.Load(channels)
	if err := s.apply(ctx, file); err != nil && errors.Is(err, file.Empty) {
		s.Gate.ReportSettings(ctx, gate.System, err) // the stored policy is still there to serve by
	} else if err != nil {
		return err
	}
	return s.bootstrap(ctx)
}

func (s *Server) serve(listener net.Listener) {
	mux, door := http.NewServeMux(), web.New(s.Gate, s.Targets, s.log)
	api.Register(mux, api.Options{Gate: s.Gate, Identity: s.Identity, Reviews: s.reviews, Dashboard: s.dashboard, AutoReviews: s.autoReviews, Channels: s.Channels, Log: s.log, Operations: api.Operations{
		Monitor: s.monitor, OnCall: s.onCall, Retention: s.retention, CheckTargets: door.CheckTargets,
		MetricsToken: func() string { return s.settings.Load().Metrics.Token },
	}})
	mux.Handle("GET /channels/{name}", s.Channels)
	mux.Handle("POST /channels/{name}", s.Channels)
	console.Register(mux, console.Options{Gate: s.Gate, Identity: s.Identity, Reviews: s.reviews, Dashboard: s.dashboard, AutoReviews: s.autoReviews, Log: s.log, Settings: func() settings.Web { return s.settings.Load().Web }})
	s.http = &http.Server{
		Handler:           door.Before(mux),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second, // for a body that no handler reads; it ends no wait
		ConnState:         (&idleConns{elements: map[net.Conn]*list.Element{}}).track,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.http.RegisterOnShutdown(door.Close)
	s.workers.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("no longer serving", "error", err)
		}
	})
}

// listenPostgres returns the PostgreSQL door, or nil if it is to stay closed.
func (s *Server) listenPostgres() (*postgres.Door, error) {
	if s.opts.ListenPostgres == "" {
		return nil, nil
	}
	door, err := postgres.Listen(s.opts.ListenPostgres, s.postgresTLS)
	if err != nil {
		return nil, fmt.Errorf("--listen-postgres: %w", err)
	}
	s.PostgresAddress = localAddress(door)
	return door, nil
}

// localAddress returns where this machine can reach a listener.
func localAddress(l net.Listener) string {
	a := l.Addr().(*net.TCPAddr)
	if a.IP.IsUnspecified() {
		return "127.0.0.1:" + strconv.Itoa(a.Port)
	}
	return a.String()
}

// Close lets calls under way finish, and stops. Whatever is pending stays so.
func (s *Server) Close() error {
	s.Gate.Drain()
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // every call is safe to retry
	}
	s.workers.Wait()
	s.Channels.Close()
	return s.store.Close()
}
