package store

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"time"
)

// A scrubber makes sure that what is removed from a SQLite database is gone
// from its files too. The pragma secure_delete zeroes a row when it is deleted
// or replaced, but that leaves copies in two places:
//
//   - The write-ahead log has earlier versions of each page, until it is emptied.
//   - When SQLite moves rows between pages to make room, it can leave their old
//     bytes in the unused middle of a page. No later delete touches those.
//
// Every page that changes passes through the write-ahead log. So the scrubber
// reads what each commit added there, and has the next commit zero the unused
// middle of any page that needs it. Its cost follows what is written, whatever
// the size of the database. The formats are at https://sqlite.org/fileformat2.html.
//
// Only the writer uses it. A nil scrubber, as on PostgreSQL, does nothing.
type scrubber struct {
	walPath string
	// salt identifies the present round of the log, which starts again from its
	// top after a checkpoint, and offset is how far that round has been read.
	salt   [8]byte
	offset int64
	frame  []byte
	// pages is the size of the database, as of the last commit that was read.
	pages  uint32
	frames *bufio.Reader
	// stale holds the numbers of the pages whose unused middle is not all zeros.
	stale map[uint32]bool

	// retry fires when the log is to be emptied, and is nil if it need not be.
	retry <-chan time.Time
	// rested is when emptying the log may next hold up the writer.
	rested time.Time
}

// The sizes of the headers in a write-ahead log.
const (
	walHeader   = 32
	frameHeader = 24
)

// scan reads the commits that the log has gained.
func (s *scrubber) scan() error {
	f, err := os.Open(s.walPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	var header [walHeader]byte
	if _, err := f.ReadAt(header[:], 0); err != nil {
		return ignoreEOF(err)
	}
	if salt := [8]byte(header[16:]); salt != s.salt {
		pageSize := min(binary.BigEndian.Uint32(header[8:]), 1<<16)
		s.salt, s.offset, s.frame = salt, walHeader, make([]byte, frameHeader+pageSize)
	}
	s.frames.Reset(io.NewSectionReader(f, s.offset, math.MaxInt64-s.offset))
	for at := s.offset; at > 0; {
		// A frame with another salt is left over from an earlier round.
		if _, err := io.ReadFull(s.frames, s.frame); err != nil || [8]byte(s.frame[8:]) != s.salt {
			return ignoreEOF(err)
		}
		if hasData(unusedPart(s.frame[frameHeader:])) {
			s.stale[binary.BigEndian.Uint32(s.frame)] = true
		}
		// Frames after the last commit were rolled back, and will be written over.
		if at += int64(len(s.frame)); binary.BigEndian.Uint32(s.frame[4:]) != 0 {
			s.offset, s.pages = at, binary.BigEndian.Uint32(s.frame[4:])
		}
	}
	return nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// unusedPart returns the bytes between the row pointers and the rows of a page
// that holds a table's rows. For any other page it returns nil: those that
// have no type byte start with a page number, which [maxPages] keeps too low to
// be taken for one.
func unusedPart(page []byte) []byte {
	const tableLeaf, header = 0x0d, 8
	if len(page) < header || page[0] != tableLeaf {
		return nil
	}
	start := header + 2*int(binary.BigEndian.Uint16(page[3:]))
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}

// maxPages is the size, 768 GiB, past which pages are left alone.
const maxPages = 0x0c << 24

func hasData(b []byte) bool { return bytes.Count(b, []byte{0}) < len(b) }

// wipe zeroes the unused part of the stale pages, in the transaction that is open on db.
func (s *scrubber) wipe(ctx context.Context, db *statements) error {
	if s == nil || s.pages > maxPages {
		return nil
	}
	for number := range s.stale {
		page, err := one(ctx, Reader{db: db}, plain[[]byte], `SELECT data FROM sqlite_dbpage WHERE pgno = $1`, number)
		if _, err := Found(err); err != nil {
			return err
		}
		if unused := unusedPart(page); hasData(unused) {
			clear(unused)
			if _, err := db.exec(ctx, `UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, number, page); err != nil {
				return err
			}
		}
	}
	return nil
}

// A removal says what a transaction has taken out of the database. Zero is nothing.
type removal int

const (
	// removedSecrets can happen with every request, so under load one scrub serves many.
	removedSecrets removal = iota + 1
	// removedContents is a prune, which returns only after a scrub.
	removedContents
)

// afterCommit follows a transaction that wrote something, and so included a wipe.
func (w *writer) afterCommit(ctx context.Context, removed removal) {
	s := w.engine.scrubber
	if s == nil {
		return
	}
	clear(s.stale)
	if err := s.scan(); err != nil {
		w.log.Error("cannot read SQLite's write-ahead log; copies of erased text may stay in the database file", "error", err)
	}
	if removed == removedContents {
		if err := rebuildOnce(ctx, w.conn); err != nil {
			w.log.Error("cannot rebuild the database file; copies of pruned text may stay in it until the next prune", "error", err)
		}
	}
	switch wait := time.Until(s.rested); {
	case removed == removedContents, removed == removedSecrets && wait <= 0:
		w.scrub(ctx)
	case removed == removedSecrets && s.retry == nil:
		s.retry = time.After(wait)
	}
}

// scrubDue returns the channel that says when to call [writer.scrub].
func (w *writer) scrubDue() <-chan time.Time {
	if s := w.engine.scrubber; s != nil {
		return s.retry
	}
	return nil
}

// scrub wipes the stale pages and empties the write-ahead log. A long read,
// such as a backup, keeps the log in use; then it tries again in a second.
func (w *writer) scrub(ctx context.Context) {
	s := w.engine.scrubber
	if s == nil {
		return
	}
	started := time.Now()
	if s.retry = nil; w.emptyLog(ctx) != nil {
		s.retry = time.After(time.Second)
	}
	// Scrubbing takes at most about a tenth of the writer's time.
	s.rested = time.Now().Add(min(9*time.Since(started), time.Second))
}

func (w *writer) emptyLog(ctx context.Context) error {
	s := w.engine.scrubber
	if err := errors.Join(w.connect(ctx), s.scan()); err != nil {
		return err
	}
	if len(s.stale) > 0 {
		_, err := w.conn.ExecContext(ctx, w.engine.begin)
		if err == nil {
			err = s.wipe(ctx, w.db)
		}
		if err == nil {
			_, err = w.conn.ExecContext(ctx, `COMMIT`)
		}
		if err != nil {
			w.disconnect()
			return err
		}
		clear(s.stale)
	}
	// The checkpoint waits for readers, and every change waits for the checkpoint.
	if _, err := w.conn.ExecContext(ctx, `PRAGMA busy_timeout = 50`); err != nil {
		return err
	}
	var busy, frames, moved int
	err := w.conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	if busy != 0 {
		err = errors.New("the write-ahead log is in use")
	}
	_, restored := w.conn.ExecContext(ctx, "PRAGMA "+busyTimeout)
	return errors.Join(err, restored)
}

// alwaysScrubbed marks a database file that a scrubber has looked after since it was built.
const alwaysScrubbed = `PRAGMA user_version = 1`

const neverScrubbed = `PRAGMA user_version = 0`

// rebuildOnce rewrites a file that was in use without a scrubber, where copies
// of a row may be anywhere. This alone takes time in proportion to the history.
func rebuildOnce(ctx context.Context, conn *sql.Conn) error {
	var scrubbed bool
	if err := conn.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&scrubbed); err != nil || scrubbed {
		return err
	}
	_, err := conn.ExecContext(ctx, `VACUUM; `+alwaysScrubbed)
	return err
}
