package logs

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/caulk-project/caulk/internal/fault"
)

// formats gives what is read from each line: its time in UTC, client, user, method, target, status, bytes and level.
var formats = map[string]string{
	`192.0.2.1 - ann [02/Mar/2026:10:00:00 +0100] "GET /a?b=1 HTTP/1.1" 200 5`:                                                                        "09:00:00.000 192.0.2.1 ann GET /a?b=1 200 5",
	`h.example:443 2001:DB8::1 - ann lee [02/mar/2026:10:00:00 -0530] "GET /\"q\x22 x HTTP/1.1" 304 - "-" "a \"b\""`:                                  `15:30:00.000 2001:db8::1 ann lee GET /"q" x 304 0`,
	`10.0.0.1 - - [02/Mar/2026:10:00:00 +0000] "GET http://h.example?x HTTP/1.1" 200 1 "-" "-" "192.0.2.9, 192.0.2.2"`:                                "10:00:00.000 192.0.2.2 GET /?x 200 1",
	`192.0.2.1 - - [02/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "-" "192.0.2.9"`:                                                           "10:00:00.000 192.0.2.1 GET / 200 1",
	`192.0.2.1 - - [02/Mar/2026:10:00:00 +0000] "\x16\x03\x01" 400 0 "-" "-"`:                                                                         "10:00:00.000 192.0.2.1 400 0",
	`127.0.0.1 - - [02/Mar/2026 10:00:00] "POST /in HTTP/1.1" 302 -`:                                                                                  "08:00:00.000 127.0.0.1 POST /in 302 0",
	`{"ts":1772445600.25,"request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/c"},"status":404,"size":3}`:                                        "10:00:00.250 192.0.2.1 GET /c 404 3",
	`{"StartUTC":"2026-03-02T10:00:00Z","ClientHost":"::ffff:192.0.2.1","RequestMethod":"PUT","RequestPath":"/t","DownstreamStatus":201}`:             "10:00:00.000 192.0.2.1 PUT /t 201 0",
	`{"time_local":"02/Mar/2026:10:00:00 +0000","remote_addr":"192.0.2.1","remote_user":"-","request":"GET /n HTTP/2.0","status":"200"}`:              "10:00:00.000 192.0.2.1 GET /n 200 0",
	`{"@timestamp":"2026-03-02T11:00:00+01:00","url":{"path":"/e","query":"a=b"},"http":{"request":{"method":"get"},"response":{"status_code":500}}}`: "10:00:00.000 GET /e?a=b 500 0",
	`{"log":"192.0.2.1 - - [02/Mar/2026:10:00:00 +0000] \"GET /d HTTP/1.1\" 200 7\n","time":"2026-03-02T10:00:01Z"}`:                                  "10:00:00.000 192.0.2.1 GET /d 200 7",
	`web-1  | 192.0.2.1 - x 192.0.2.9 - - [02/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 1`:                                                        "10:00:00.000 192.0.2.1 x 192.0.2.9 - - GET / 200 1",
	`Mar  2 10:00:01 host nginx[12]: 192.0.2.1 - - [02/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 1`:                                               "10:00:00.000 192.0.2.1 GET / 200 1",
	`[02/Mar/2026 10:00:00] "GET /django HTTP/1.1" 200 13`:                                                                                            "08:00:00.000 GET /django 200 13",
	` {"time":"2026-03-02T10:00:00Z","request":"GET /i HTTP/1.1","status":200}`:                                                                       "10:00:00.000 GET /i 200 0",
	`{"level":50,"time":1772445600000,"msg":"lost"}`:                                                                                                  "10:00:00.000 0 0 error",
	`2026-03-02 10:00:00,120 WARNING -5 left`:                                                                                                         "08:00:00.120 0 0 warning",
	`2026-03-02 10:00:00 EST LOG: a line`:                                                                                                             "15:00:00.000 0 0",
	`2026/03/02 10:00:00 [error] 7#7: open() failed`:                                                                                                  "08:00:00.000 0 0 error",
	`[Mon Mar 02 10:00:00.5 2026] [core:crit] gone`:                                                                                                   "08:00:00.500 0 0 error",
	`Mar  2 10:00:00 host app[1]: fine`:                                                                                                               "08:00:00.000 0 0",
	`level=INFO time=2026-03-02T10:00:00.000-01:00 msg=begun`:                                                                                         "11:00:00.000 0 0 info",
	`192.0.2.1 - - [02/Mar/2026:10:00:00 +0000] "GET /cu`:                                                                                             "unread",
	`{"time":"2026-03-02T10:00:00Z"`:                                                                                                                  "unread",
	`{"msg":"no time"}`:                                                                                                                               "unread",
	`2026-13-02 10:00:00 no such month`:                                                                                                               "unread",
}

func TestFormats(t *testing.T) {
	for line, want := range formats {
		p := parser{zone: time.FixedZone("", 2*3600), modified: time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)}
		l, problem := p.parse(line)
		got := strings.Join(strings.Fields(fmt.Sprintln(strings.TrimPrefix(stamp(l.Time), "2026-03-02"), l.Client, l.User, l.Method, l.Target, l.Status, l.Bytes, l.Level)), " ")
		if problem != "" {
			got = "unread"
		}
		if got != want {
			t.Errorf("%s\ngot  %s (%s)\nwant %s", line, got, problem, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for line := range formats {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if line == "" {
			return
		}
		l, problem := (&parser{zone: time.UTC}).parse(line)
		if l.Sign(); l.Text != line || problem == "" && l.Status != 0 && !strings.HasPrefix((&router{}).of(l.Target, l.Status), "/") {
			t.Errorf("got %+v", l)
		}
	})
}

func zipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return out.String()
}

func index(t *testing.T, contents map[string]string, zones ...string) (Index, []File) {
	t.Helper()
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "odd name?#.db")
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sources, err := Find([]string{dir, dir}, zones)
	if err != nil {
		t.Fatal(err)
	}
	files, err := Build(t.Context(), file, sources, func(int) {})
	if err != nil {
		t.Fatal(err)
	}
	x, err := Open(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(x.Close)
	return x, files
}

func request(client, target string, status, size int) string {
	return fmt.Sprintf("%s - - [02/Mar/2026:10:00:00 +0000] \"GET %s HTTP/1.1\" %d %d\n", client, target, status, size)
}

func TestFilesAsTheyAreReallySaved(t *testing.T) {
	clean := request("a", "/", 200, 1) + "\nrubbish\n2026-03-02 12:00:00 ERROR failed\n  at a line of its trace"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	many := zipped(strings.Repeat(request("a", "/", 200, 1), 50_000))
	x, files := index(t, map[string]string{
		"a-clean": clean, "a-windows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "a-wide": wide, "a-zipped.1": zipped(clean), "a-truncated": strings.Repeat("\x00", 1<<20) + clean,
		"a-long": strings.Replace(clean, "rubbish", strings.Repeat("x", 1<<20), 1), "b-cut.gz": many[:len(many)/2], "b-cr": strings.ReplaceAll(clean, "\n", "\r"), "b-binary": "\x01\x00\x02\x00", "b-bomb.gz": zipped(strings.Repeat("\n", 64<<20)), ".hidden": "x",
	}, "+05:00", "A-*=Europe/Berlin")
	for _, f := range files {
		trace, _, err := x.Cited(t.Context(), files, f.Name+":5")
		if strings.HasPrefix(f.Name, "b-") {
			if f.Problem == "" || (f.Requests > 0) != (f.Name == "b-cut.gz") {
				t.Errorf("got %+v", f)
			}
		} else if f.Requests != 1 || f.Messages != 2 || f.Unread != 1 || f.Examples[0].Line != 3 || f.Problem != "" || stamp(trace.Time) != "2026-03-02 11:00:00.000" || trace.Text != "  at a line of its trace" {
			t.Errorf("got %+v and %+v, %v", f, trace, err)
		}
	}
	for _, ref := range []string{"a-clean:2", "a-clean:3", "a-clean:4294967297", "a-clean", "other:1", ":1", ""} {
		if l, exists, err := x.Cited(t.Context(), files, ref); exists || err != nil || len(files) != 10 {
			t.Errorf("%s gives %+v, %v", ref, l, err)
		}
	}
}

func TestAQueryOnlyReads(t *testing.T) {
	x, _ := index(t, map[string]string{"a": strings.Repeat(request("a", "/", 200, 1), 5)})
	other := filepath.Join(t.TempDir(), "other.db")
	for _, query := range []string{"DELETE FROM lines", "ATTACH '" + other + "' AS o", "SELECT 1); ATTACH '" + other + "' AS o; SELECT (1", "VACUUM INTO '" + other + "'", "PRAGMA query_only = 0", "SELECT load_extension('x')", ""} {
		if _, err := x.Query(t.Context(), query, 3); !fault.IsInput(err) {
			t.Errorf("%s: got %v", query, err)
		}
	}
	table, err := x.Query(t.Context(), "WITH a AS (SELECT line, NULL FROM lines) SELECT * FROM a ORDER BY line DESC -- last;\n", 3)
	if _, missing := os.Stat(other); err != nil || missing == nil || !table.Cut || fmt.Sprint(table.Rows) != "[[5 ] [4 ] [3 ]]" {
		t.Errorf("got %+v, %v", table, err)
	}
}

func TestRoutes(t *testing.T) {
	var r router
	for _, c := range []struct {
		target string
		status int
		want   string
	}{
		{"/?a", 200, "/"}, {"/wp-admin/x", 404, "/*"}, {"//api/v2/items/17/?x", 200, "/api/v2/items/{id}"}, {"/api/v2/items/18", 404, "/api/v2/items/{id}"},
		{"/api/v2/items/3f2a-77c1", 200, "/api/v2/items/{id}"}, {"/api/../etc/passwd", 200, "/api/*"}, {"*", 200, "/*"},
	} {
		if got := r.of(c.target, c.status); got != c.want {
			t.Errorf("%s: got %s, want %s", c.target, got, c.want)
		}
	}
}

func TestOneQuietRequestOutranksAllNoise(t *testing.T) {
	var log strings.Builder
	for n := range 40 {
		log.WriteString(request(fmt.Sprint("user", n), "/get?name=a", 200, 5000+n) + request(fmt.Sprint("user", n), "/say?word=hello", 200, 100))
	}
	for n := range 500 {
		log.WriteString(request("scanner", fmt.Sprint("/old", n), 404, 9) + request("scanner", "/get?name=../../etc/passwd", 404, 9))
	}
	long := "/say?word=%27+OR+1%3D1--" + strings.Repeat("x", 80)
	log.WriteString(request("echoed", long, 200, 200) + request("quiet", "/get?name=%252e%252e%252fkey", 200, 40))
	log.WriteString(strings.Repeat(request("guesser", "/in", 401, 9), 12) + request("guesser", "/in", 200, 9))
	x, files := index(t, map[string]string{"access": log.String(), "app": "2026-03-02T05:00:00-05:00 WARN odd name"})
	anomalies, err := x.Rank(t.Context(), files)
	var got []string
	for _, a := range anomalies {
		got = append(got, a.Client)
	}
	if err != nil || strings.Join(got, " ") != "quiet guesser echoed scanner" || len(anomalies[0].Lines) != 2 || anomalies[0].Lines[1].File != "app" {
		t.Errorf("got %+v, %v", anomalies, err)
	}
}

func TestSameHandler(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/api/find?q=%27", "/api/find?q=a"}: true, {"/files/../key", "/files/a.txt"}: true, {"/orders/12/", "/orders/7"}: true,
		{"/api/stats", "/api/users"}: false, {"/find?q=%27", "/find/x"}: false, {"/a/b", "/a"}: false,
	} {
		if SameHandler(pair[0], pair[1]) != want {
			t.Errorf("%v: want %v", pair, want)
		}
	}
}

func TestAnAttackInThePathIsHeldAgainstTheFilesBesideIt(t *testing.T) {
	var log strings.Builder
	for n := range 20 {
		log.WriteString(request(fmt.Sprint("user", n), fmt.Sprintf("/files/%c.txt", 'a'+n), 200, 500))
	}
	x, files := index(t, map[string]string{"a": log.String() + strings.Repeat(request("loud", "/files/../key", 200, 90_000), 2000)})
	anomalies, err := x.Rank(t.Context(), files)
	if err != nil || anomalies[0].Score < attackPaid.weight {
		t.Fatalf("got %+v, %v", anomalies, err)
	}
	if sample, err := x.Ordinary(t.Context(), anomalies[0].Route, 10, map[string]bool{"loud": true}); len(sample) != 10 {
		t.Errorf("got %d ordinary requests, %v", len(sample), err)
	}
}
