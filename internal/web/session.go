package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	sessionLife = 12 * time.Hour
	// mostSessions is for each person, whose oldest then ends.
	mostSessions = 100
)

// door keeps sessions in memory, so signing out or restarting really ends them.
type door struct {
	Access
	provider lazyProvider

	mu       sync.Mutex
	sessions map[[sha256.Size]byte]*session
}

type session struct {
	person
	ends time.Time
	// notice is shown on the next page.
	notice string
}

func newDoor(a Access) *door { return &door{Access: a, sessions: map[[sha256.Size]byte]*session{}} }

func (a Access) isSecure(r *http.Request) bool {
	public, err := url.Parse(a.URL)
	return err == nil && public.Scheme == "https" && (!isLoopback(r.Host) || r.Header.Get("X-Forwarded-Proto") == "https")
}

// cookie has the port in its name, since a browser shares cookies between a host's ports.
func (a Access) cookie(r *http.Request, purpose, value string, life time.Duration) *http.Cookie {
	name := fmt.Sprintf("caulk_%s_%.4x", purpose, sha256.Sum256([]byte(r.Host)))
	if a.isSecure(r) {
		name = "__Host-" + name
	}
	return &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, Secure: a.isSecure(r), SameSite: http.SameSiteLaxMode} //nolint:gosec // loopback has no TLS
}

func (a Access) readCookie(r *http.Request, purpose string) string {
	if c, err := r.Cookie(a.cookie(r, purpose, "", 0).Name); err == nil {
		return c.Value
	}
	return ""
}

func (d *door) keyOf(r *http.Request) [sha256.Size]byte {
	return sha256.Sum256([]byte(d.readCookie(r, "session")))
}

func (d *door) open(w http.ResponseWriter, r *http.Request, p person) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.sessions, d.keyOf(r))
	oldest := time.Now()
	var own []time.Time
	for _, s := range d.sessions {
		if s.Name == p.Name && s.role == p.role {
			own = append(own, s.ends)
		}
	}
	if len(own) >= mostSessions {
		oldest = slices.MinFunc(own, time.Time.Compare)
	}
	maps.DeleteFunc(d.sessions, func(_ [sha256.Size]byte, s *session) bool { return time.Now().After(s.ends) || s.ends.Equal(oldest) })
	id := rand.Text()
	p.CSRF = rand.Text()
	d.sessions[sha256.Sum256([]byte(id))] = &session{person: p, ends: time.Now().Add(sessionLife)}
	http.SetCookie(w, d.cookie(r, "session", id, sessionLife))
}

// withSession calls use if the request has one.
func (d *door) withSession(r *http.Request, use func(*session)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.sessions[d.keyOf(r)]; s != nil && time.Now().Before(s.ends) {
		use(s)
	}
}

// tell leaves a notice for the next page, and returns the one before.
func (d *door) tell(r *http.Request, notice string) (before string) {
	d.withSession(r, func(s *session) { before, s.notice = s.notice, notice })
	return before
}

func (d *door) identify(r *http.Request) (p person) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if p = d.holderOf(strings.TrimSpace(token)); p.IsIn() { // else it may be a proxy's
			return p
		}
	}
	d.withSession(r, func(s *session) { p = s.person })
	return p
}

type personKey struct{}

func personOf(r *http.Request) person {
	p, _ := r.Context().Value(personKey{}).(person)
	return p
}

// admit lets in those of a role or above.
func (s *server) admit(least role, next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, reads := s.door.identify(r), r.Method == http.MethodGet || r.Method == http.MethodHead
		switch r = r.WithContext(context.WithValue(r.Context(), personKey{}, p)); {
		case p.role == nobody && isAPI(r):
			w.Header().Set("WWW-Authenticate", `Bearer realm="caulk"`)
			s.refuse(w, r, http.StatusUnauthorized, "send the dashboard's token as `Authorization: Bearer TOKEN`")
		case p.role == nobody && reads && r.URL.Path != "/":
			http.Redirect(w, r, "/signin?back="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
		case p.role == nobody:
			http.Redirect(w, r, "/signin", http.StatusSeeOther)
		case p.role < least:
			s.refuse(w, r, http.StatusForbidden, "a viewer can only read; ask an operator to do that")
		case !reads && p.CSRF != "" && !isSame(p.CSRF, r.PostFormValue("csrf")):
			s.refuse(w, r, http.StatusForbidden, "that form is not of this session; load its page again")
		default:
			next(w, r)
		}
	})
}

type signIn struct {
	Back, Hint, Problem string
	HasOIDC             bool
}

func (s *server) askToSignIn(w http.ResponseWriter, r *http.Request, status int, problem string) {
	s.render(w, r, status, page{template: "signin"}, signIn{ownPath(r.FormValue("back")), s.door.Hint, problem, s.door.OIDC.Issuer != ""})
}

func (s *server) showSignIn(w http.ResponseWriter, r *http.Request) {
	s.askToSignIn(w, r, http.StatusOK, "")
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	p := s.door.holderOf(strings.TrimSpace(r.PostFormValue("token")))
	if p.role == nobody {
		s.askToSignIn(w, r, http.StatusForbidden, "That is not the token.")
		return
	}
	s.door.open(w, r, p)
	http.Redirect(w, r, ownPath(r.FormValue("back")), http.StatusSeeOther)
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) {
	s.door.withSession(r, func(own *session) { own.ends = time.Time{} })
	http.SetCookie(w, s.door.cookie(r, "session", "", -time.Second))
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}
