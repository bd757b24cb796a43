package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const maxFormBytes = 64 << 10

// contentPolicy lets a page load its own two files, and no script write markup.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; " +
	"base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses what comes by another name or from another site, before anybody is asked who they are.
func (s *server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	if s.door.URL != "" {
		_ = origins.AddTrustedOrigin(s.door.URL) // a proxy may change the Host
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		switch r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes); {
		case !s.door.isOwnName(r):
			http.Error(w, "The dashboard answers on loopback, and at the address that dashboard.url names in caulk's settings.", http.StatusMisdirectedRequest)
		case origins.Check(r) != nil:
			s.refuse(w, r, http.StatusForbidden, "that request came from another site; make it from the dashboard's own page")
		case r.ParseForm() != nil:
			s.refuse(w, r, http.StatusBadRequest, "the query or the form is malformed, or above the limit of 64 KiB")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnName stops DNS rebinding. It also keeps the dashboard off a port that was opened for webhooks.
func (a Access) isOwnName(r *http.Request) bool {
	if public, err := url.Parse(a.URL); err == nil && a.URL != "" {
		return isLoopback(r.Host) || strings.EqualFold(hostOf(r.Host), public.Hostname())
	}
	return isLoopback(r.Host) && isLoopback(r.RemoteAddr)
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}

func isLoopback(address string) bool {
	ip, err := netip.ParseAddr(hostOf(address))
	return err == nil && ip.IsLoopback() || strings.EqualFold(hostOf(address), "localhost")
}
