"""Uses the door as an application would. The one DELETE is held, and is to be rejected."""

import sys

import psycopg

with psycopg.connect(sys.argv[1]) as conn:
    conn.execute("CREATE TABLE made (id int, note text)")
    with conn.pipeline():
        conn.cursor().executemany("INSERT INTO made VALUES (%s, %s)", [(1, "a"), (2, "it's")])
    with conn.cursor().copy("COPY made FROM STDIN") as copy:
        copy.write_row((3, "copied"))
    conn.commit()
    with conn.cursor(name="stream") as cursor:
        print(cursor.execute("SELECT note FROM made WHERE id > %s ORDER BY id", [1]).fetchall())
    try:
        with conn.transaction():
            conn.execute("DELETE FROM made")
    except psycopg.errors.InsufficientPrivilege as refusal:
        print(refusal)
    print(conn.execute("SELECT count(*) FROM made", prepare=True, binary=True).fetchone())
