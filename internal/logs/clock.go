package logs

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fault"
)

// ParseZone takes a name such as Europe/Berlin, or an offset such as +01:00.
func ParseZone(name string) (*time.Location, error) {
	if offset, length := offsetAt(name); length == len(name) && length > 0 {
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fault.Input("%.60q is no time zone that this machine knows; write it like Europe/Berlin, or like +01:00", name)
	}
	return zone, nil
}

// hoursOf has only the abbreviations that mean one thing.
var hoursOf = map[string]int{"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}

// offsetAt reads a zone at the start of s, and returns its seconds east.
func offsetAt(s string) (offset, length int) {
	for length < len(s) && s[length] >= 'A' && s[length] <= 'Z' {
		length++
	}
	if hours, known := hoursOf[s[:length]]; known && !strings.HasPrefix(s[length:], "+") && !strings.HasPrefix(s[length:], "-") {
		return hours * 3600, length
	}
	c := cursor{text: s, at: length}
	sign := map[byte]int{'+': 1, '-': -1}[c.next()]
	hours, minutes := c.number(2), 0
	if rest := c.rest(); strings.HasPrefix(rest, ":") || rest != "" && isDigit(rest[0]) {
		c.skip(":")
		minutes = c.number(2)
	}
	if sign == 0 || c.failed || hours > 14 || minutes > 59 || length > 0 && s[:length] != "UTC" && s[:length] != "GMT" || c.rest() != "" && isDigit(c.rest()[0]) {
		return 0, 0
	}
	return sign * (hours*3600 + minutes*60), c.at
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// cursor reads fixed fields. It is several times quicker than trying each of time.Parse's layouts.
type cursor struct {
	text   string
	at     int
	failed bool
}

func (c *cursor) rest() string { return c.text[c.at:] }

func (c *cursor) next() byte {
	if c.at == len(c.text) {
		c.failed = true
		return 0
	}
	c.at++
	return c.text[c.at-1]
}

func (c *cursor) number(digits int) (n int) {
	for range digits {
		digit := c.next()
		n, c.failed = n*10+int(digit-'0'), c.failed || !isDigit(digit)
	}
	return n
}

func (c *cursor) skip(oneOf string) bool {
	if c.at < len(c.text) && strings.IndexByte(oneOf, c.text[c.at]) >= 0 {
		c.at++
		return true
	}
	return false
}

func (c *cursor) need(oneOf string) { c.failed = !c.skip(oneOf) || c.failed }

func (c *cursor) month() int {
	name := c.rest()[:min(len(c.rest()), 3)]
	i := strings.Index("janfebmaraprmayjunjulaugsepoctnovdec", strings.ToLower(name))
	c.at, c.failed = c.at+len(name), c.failed || len(name) < 3 || i%3 != 0
	return i/3 + 1
}

var weekdays = strings.Fields("Mon Tue Wed Thu Fri Sat Sun")

// timeAt reads the time at the start of s, as ISO 8601, Go, Python, nginx, Apache and syslog write it. The length is 0 if there is none.
func (p *parser) timeAt(s string) (l Line, length int) {
	c, year, month, day := cursor{text: s}, 0, 0, 0
	switch {
	case len(s) < len("Jan  2 15:04:05"):
		return l, 0
	case s[2] == '/':
		day, _, month, _, year = c.number(2), c.skip("/"), c.month(), c.skip("/"), c.number(4)
	case isDigit(s[0]):
		year, _, month, _, day = c.number(4), c.skip("-/"), c.number(2), c.skip("-/"), c.number(2)
	default:
		if s[3] == ' ' && slices.Contains(weekdays, s[:3]) {
			c.at = 4
		}
		if month, _ = c.month(), c.skip(" "); c.skip(" ") {
			day = c.number(1)
		} else {
			day = c.number(2)
		}
	}
	c.need("T :")
	hour, _, minute, _, second, nanoseconds := c.number(2), c.skip(":"), c.number(2), c.skip(":"), c.number(2), 0
	if rest := c.rest(); len(rest) > 1 && isDigit(rest[1]) && c.skip(".,") {
		for unit := 100_000_000; c.rest() != "" && isDigit(c.rest()[0]); unit /= 10 {
			nanoseconds += unit * c.number(1)
		}
	}
	if c.failed || month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 || minute > 59 || second > 60 {
		return l, 0
	}
	if rest := c.rest(); year == 0 && len(rest) > 5 && strings.HasPrefix(rest, " 20") && rest[5] == ']' {
		year, _ = strconv.Atoi(rest[1:5])
		c.at += 5
	} else if year == 0 {
		if year = p.modified.Year(); month > int(p.modified.Month())+1 {
			year--
		}
	}
	spaces := len(c.rest()) - len(strings.TrimPrefix(c.rest(), " "))
	offset, zoneLength := offsetAt(c.rest()[spaces:])
	if zoneLength == 0 {
		return Line{Time: time.Date(year, time.Month(month), day, hour, minute, second, nanoseconds, p.zone).UTC(), isLocal: true}, c.at
	}
	return Line{Time: time.Date(year, time.Month(month), day, hour, minute, second-offset, nanoseconds, time.UTC)}, c.at + spaces + zoneLength
}

// sinceEpoch tells seconds from milli-, micro- and nanoseconds by their size.
func sinceEpoch(n float64) time.Time {
	for n >= 1e11 && n < 1e20 {
		n /= 1000
	}
	if n < 1e8 || n >= 1e11 {
		return time.Time{}
	}
	return time.UnixMilli(int64(n*1000 + 0.5)).UTC()
}
