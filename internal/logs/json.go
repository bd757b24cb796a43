package logs

import (
	"cmp"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

type field int

const (
	timeField field = iota + 1
	clientField
	forwardedField
	userField
	methodField
	targetField
	queryField
	requestField
	bodyField
	statusField
	bytesField
	levelField
	wrappedField
)

// fieldsByKey has the names of nginx, Caddy, Traefik, Envoy, ECS, pino, Google Cloud and Docker, in lower case. The earlier in a row wins.
var fieldsByKey = sync.OnceValue(func() map[string][2]int {
	byKey := map[string][2]int{}
	for f, keys := range map[field]string{
		timeField:      "@timestamp timestamp time ts time_iso8601 time_local startutc start_time datetime asctime date msec @t",
		clientField:    "request.client_ip client_ip client.ip clienthost remote_addr remote_ip remoteaddr request.remote_ip req.remoteaddress httprequest.remoteip source.ip downstream_remote_address client ip remote",
		forwardedField: "http_x_forwarded_for x_forwarded_for x-forwarded-for req.headers.x-forwarded-for",
		userField:      "user remote_user username user.name clientusername user_id userid user.id",
		methodField:    "method request_method request.method requestmethod http.request.method http.method req.method httprequest.requestmethod",
		targetField:    "request_uri request.uri requestpath url.original req.url httprequest.requesturl http.url url uri target path url.path request.path",
		queryField:     "query query_string args url.query",
		requestField:   "request",
		bodyField:      "request_body request.body req.body http.request.body.content body",
		statusField:    "status status_code statuscode downstreamstatus http.response.status_code http.status_code res.statuscode response.status response_code httprequest.status",
		bytesField:     "body_bytes_sent bytes size downstreamcontentsize http.response.body.bytes res.headers.content-length bytes_sent response_size httprequest.responsesize",
		levelField:     "level severity log.level levelname lvl @l",
		wrappedField:   "log",
	} {
		for rank, key := range strings.Fields(keys) {
			byKey[key] = [2]int{int(f), rank}
		}
	}
	return byKey
})

type jsonFields struct {
	values [wrappedField + 1]string
	ranks  [wrappedField + 1]int
}

func (j *jsonFields) gather(prefix string, object gjson.Result, depth int) {
	const deepest = 3
	for key, value := range object.ForEach {
		name := prefix + strings.ToLower(key.Str)
		known := fieldsByKey()[name]
		f, rank := field(known[0]), known[1]
		switch {
		case value.IsObject() && f != bodyField && depth < deepest:
			j.gather(name+".", value, depth+1)
		case f != 0 && (j.values[f] == "" || rank < j.ranks[f]) && withoutDash(value.String()) != "":
			j.values[f], j.ranks[f] = value.String(), rank
		}
	}
}

func (p *parser) parseJSON(text string) (l Line, problem string) {
	if !gjson.Valid(text) {
		return l, "it is not whole JSON"
	}
	var j jsonFields
	j.gather("", gjson.Parse(text), 0)
	v := j.values
	if inner := strings.TrimSpace(v[wrappedField]); inner != "" {
		if l, problem = p.parseAlone(inner); problem == "" {
			return l, ""
		}
	}
	if l, _ = p.timeAt(v[timeField]); l.Time.IsZero() {
		n, _ := strconv.ParseFloat(v[timeField], 64)
		if l.Time = sinceEpoch(n); l.Time.IsZero() {
			return l, "its JSON has no time under a usual name"
		}
	}
	l.Client, l.User, l.Level = clientOf(v[clientField], v[forwardedField]), v[userField], cmp.Or(levelIn(v[levelField]), numberedLevel(v[levelField]))
	method, target := splitRequest(v[requestField])
	if target == "" {
		method, target = strings.ToUpper(v[methodField]), PathOf(v[targetField])
	}
	if status, _ := strconv.Atoi(v[statusField]); status >= 100 && status <= 999 && IsMethod(method) && target != "" {
		if v[queryField] != "" && !strings.Contains(target, "?") {
			target += "?" + strings.TrimPrefix(v[queryField], "?")
		}
		l.Method, l.Target, l.Status, l.Body, l.Level = method, target, status, v[bodyField], ""
		l.Bytes, _ = strconv.ParseInt(v[bytesField], 10, 64)
	}
	return l, ""
}

// numberedLevel is pino's and Bunyan's.
func numberedLevel(word string) string {
	return map[string]string{"10": Debug, "20": Debug, "30": Info, "40": Warning, "50": Error, "60": Error}[word]
}
