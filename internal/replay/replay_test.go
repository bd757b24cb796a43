package replay

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
)

func TestARequestIsOnlyEverOneForAPath(t *testing.T) {
	for _, r := range []Request{
		{Method: "GET", Target: "http://other.example/"}, {Method: "CONNECT", Target: "/other.example:443"}, {Method: "GET /x", Target: "/"}, {Method: "GET", Target: "/", User: "a\r\nHost: b"}, {},
	} {
		if r.Check() == nil {
			t.Errorf("%+v is let through", r)
		}
	}
	var sent bytes.Buffer
	headers := map[string]string{"Cookie": "s={user}", "X-Always": "1"}
	if err := (Request{Method: "GET", Target: "/a/../b c\r\nHost: d"}).write(&sent, headers, nil); err != nil || !strings.HasPrefix(sent.String(), "GET /a/../b%20c%0D%0AHost:%20d HTTP/1.1\r\n") ||
		strings.Contains(sent.String(), "Cookie") || !strings.Contains(sent.String(), "X-Always") {
		t.Errorf("sent %q, %v", &sent, err)
	}
}

func TestWhatCountsAsAnEffect(t *testing.T) {
	app := &config.App{Private: []string{`KEY-\w+`, `OWN-(?P<user>\w+)`}, Staff: []string{"boss"}}
	page, data := http.Header{"Content-Type": {"text/html"}}, http.Header{"Content-Type": {"application/json"}}
	for name, c := range map[string]struct {
		effect, user, target string
		answer               Answer
		want                 string
	}{
		"a secret":             {role.Discloses, "ann", "/", Answer{Body: []byte("KEY-1")}, "KEY-1"},
		"another's":            {role.Discloses, "ann", "/", Answer{Body: []byte("OWN-ann OWN-bob")}, "OWN-bob"},
		"one's own":            {role.Discloses, "ann", "/", Answer{Body: []byte("OWN-ann <b>")}, ""},
		"staff":                {role.Discloses, "boss", "/", Answer{Body: []byte("OWN-ann KEY-1")}, ""},
		"the system's":         {role.Discloses, "boss", "/", Answer{Body: []byte("root:x:0:0:root")}, "root:x:0:0:"},
		"an echo":              {role.Discloses, "ann", "/?q=%4bEY-1", Answer{Body: []byte("no KEY-1")}, ""},
		"markup in a page":     {role.Reflects, "", "/", Answer{Header: page, Body: []byte("<b>")}, "<b>"},
		"another's markup":     {role.Reflects, "", "/?q=a%3Csvg+onload%3Dx%3E&b=c", Answer{Header: page, Body: []byte("a<svg onload=x>")}, "<svg onload=x>"},
		"markup in data":       {role.Reflects, "", "/", Answer{Header: data, Body: []byte("<b>")}, ""},
		"a refusal":            {role.Breaks, "", "/", Answer{Status: 400}, ""},
		"the server's failure": {role.Breaks, "", "/", Answer{Status: 502}, "the status 502"},
	} {
		if got := (Trial{Effect: c.effect, Marker: "<b>"}).shownIn(app, []Request{{User: c.user, Target: c.target}}, c.answer); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestATrialThatCouldShowNothingIsRefused(t *testing.T) {
	trial := func(effect, target, control, marker string, logged int) Trial {
		return Trial{Requests: []Request{{Method: "GET", Target: target, Logged: logged}}, Control: Request{Method: "GET", Target: control}, Effect: effect, Marker: marker}
	}
	for want, trial := range map[string]Trial{
		"":                 trial(role.Discloses, "/f?n=../key", "/f?n=a", "password=", 200),
		"harmless":         trial(role.Discloses, "/f?n=../key", "/f?n=../other", "password=", 200),
		"the same handler": trial(role.Discloses, "/f?n=../key", "/missing", "password=", 200),
		"status 404":       trial(role.Discloses, "/f?n=../key", "/f?n=a", "password=", 404),
		"status 200":       trial(role.Breaks, "/f?n=../key", "/f?n=a", "", 200),
		"no request holds": trial(role.Discloses, "/f?n=../password'", "/f?n=a", "password&#x27;", 200),
		"like an attack":   trial(role.Discloses, "/f/2", "/f/1", "Invoice", 200),
		"a tag":            trial(role.Reflects, "/f?n=%3Ci%3E", "/f?n=a", "<p>", 200),
	} {
		if err := trial.Check(&config.App{}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestDataIsNobodyElsesIfTheSignedInUserIsUnknown(t *testing.T) {
	app, own := &config.App{Private: []string{`OWN-(?P<user>\w+)`}}, Answer{Body: []byte("OWN-ann")}
	if anonymous, signedIn := privateIn(app, []Request{{}}, own), privateIn(app, []Request{{Target: "/login"}, {}}, own); anonymous == "" || signedIn != "" {
		t.Errorf("got %q and %q", anonymous, signedIn)
	}
}
