package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// figures are what `fermata bench --json` prints.
type figures struct {
	Rate        float64 `json:"cycles_per_second"`
	RateAlone   float64 `json:"cycles_per_second_one_client"`
	WakeSeconds float64 `json:"wake_p50_seconds"`
}

// cycle takes turns among the systems, so that a noisy minute hurts them alike.
func (r *run) cycle(ctx context.Context) error {
	var sqlite, postgres, peer []figures
	for range r.rounds {
		err := errors.Join(
			r.fermata(&sqlite, ""),
			withDatabase(ctx, func(url string) error { return r.fermata(&postgres, url) }),
			withDatabase(ctx, func(url string) error { return r.dbos(ctx, &peer, url) }),
		)
		if err != nil {
			return err
		}
	}
	s, p, d := median(sqlite), median(postgres), median(peer)
	compare("Cycles a second, SQLite, 64 clients", "Fermata", s.Rate, "DBOS", d.Rate)
	compare("Cycles a second, SQLite, 1 client", "Fermata", s.RateAlone, "DBOS", d.RateAlone)
	compare("Cycles a second, PostgreSQL, 64 clients", "Fermata", p.Rate, "DBOS", d.Rate)
	compare("Cycles a second, PostgreSQL, 1 client", "Fermata", p.RateAlone, "DBOS", d.RateAlone)
	compare("Decision to wake, SQLite, p50 in ms", "Fermata", s.WakeSeconds*1000, "DBOS", d.WakeSeconds*1000)
	compare("Decision to wake, PostgreSQL, p50 in ms", "Fermata", p.WakeSeconds*1000, "DBOS", d.WakeSeconds*1000)
	return nil
}

func (r *run) fermata(results *[]figures, db string) error {
	out, err := output(r.dir, nil, r.binary, "bench", "--json", "--db", db,
		"--clients", strconv.Itoa(clients), "--duration", r.duration.String())
	if err != nil {
		return err
	}
	var f figures
	err = json.Unmarshal(out, &f)
	*results = append(*results, f)
	return err
}

func median(rounds []figures) figures {
	of := func(field func(figures) float64) float64 {
		var values []float64
		for _, f := range rounds {
			values = append(values, field(f))
		}
		return middle(values)
	}
	return figures{
		of(func(f figures) float64 { return f.Rate }),
		of(func(f figures) float64 { return f.RateAlone }),
		of(func(f figures) float64 { return f.WakeSeconds }),
	}
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// withDatabase lends use an empty database on a server that commits to disk.
func withDatabase(ctx context.Context, use func(url string) error) error {
	conn, err := pgx.Connect(ctx, "")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var durable bool
	err = conn.QueryRow(ctx, `SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'`).Scan(&durable)
	if err != nil || !durable {
		return errors.Join(err, errors.New("PostgreSQL must run with fsync and synchronous_commit on"))
	}
	name := "bench_" + strings.ToLower(rand.Text())
	if _, err := conn.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		return err
	}
	c := conn.Config()
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(c.User, c.Password),
		Host: net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), Path: name, RawQuery: "sslmode=disable",
	}
	err = use(address.String())
	_, dropErr := conn.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
	return errors.Join(err, dropErr)
}
