package charness

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

// parameter is one parameter on its way to an argument.
type parameter struct {
	cdecl.Param
	shape
	// length is the parameter that says how long this one is, or where it ends.
	length   *parameter
	isLength bool
	argument string
}

func (p *parameter) String() string { return "`" + strings.TrimSpace(p.Type.Declare(p.Name)) + "`" }

const (
	inputs    source.Vocabulary = "data buf buffer src source in input inbuf text str string s json xml bytes msg message packet pkt payload line content value abuf begin start"
	texts     source.Vocabulary = "str string s text name cur utf json xml line"
	outputs   source.Vocabulary = "out output outbuf dst dest destination result res ret err error errbuf errmsg to target"
	userData  source.Vocabulary = "user userdata opaque ctx context arg cookie ud udata priv closure"
	ends      source.Vocabulary = "end last limit stop endptr endp rest next tail pos cursor"
	notLength source.Vocabulary = "flag flags option options opts mode offset off pos index idx type level depth base seed start"
)

var lengthName = text.Pattern(`(?i)len|size|sz|count|cnt|bytes|capacity|room|space|cap$|^(n|l|nb|cb|num|max|avail)$|^(n|num|max)_`)

func (l *library) parameters(function cdecl.Function) []*parameter {
	params := make([]*parameter, len(function.Params))
	for i, param := range function.Params {
		params[i] = &parameter{Param: param, shape: l.resolve(param.Type)}
	}
	// The surest evidence is used first: a shared name, then position, then order.
	for _, belongs := range []func(pointer, length int) bool{
		func(p, n int) bool { return namesLength(params[n], params[p]) },
		func(p, n int) bool { // (in, out, inSize, outSize)
			return n == p+2 && n+1 < len(params) && params[p].isBytes() && params[p+1].isBytes() && params[n].mayBeLengthOf(params[p]) && params[n+1].mayBeLengthOf(params[p+1])
		},
		func(p, n int) bool {
			return n == p+1 && params[n].mayBeLengthOf(params[p]) && !leadsWithLength(params)
		},
		func(p, n int) bool {
			return n == p-1 && params[n].pointers == 0 && params[n].mayBeLengthOf(params[p]) && params[p].isBytes()
		},
		func(p, n int) bool {
			return params[p].isBytes() && params[n].pointers == 0 && params[n].mayBeLengthOf(params[p]) && (n == p+2 && params[p+1].isBytes() || n == p+2 && params[p+1].isLength || params[p].kind != character)
		},
		func(p, n int) bool {
			return n == p+1 && params[p].isBytes() && params[n].pointsTo(params[p].shape) && ends.In(params[n].Name)
		},
	} {
		for p, pointer := range params {
			for n, length := range params {
				if pointer.mayHaveLength() && !length.isLength && length.length == nil && n != p && belongs(p, n) {
					pointer.length, length.isLength = length, true
				}
			}
		}
	}
	return params
}

// leadsWithLength reports whether lengths come before their buffers, as in (size, data, capacity, out).
func leadsWithLength(params []*parameter) bool {
	first := slices.IndexFunc(params, func(p *parameter) bool { return p.isBytes() })
	return first > 0 && params[first-1].pointers == 0 && !params[first-1].isLength && params[first-1].mayBeLengthOf(params[first]) && params[len(params)-1].isBytes()
}

func (p *parameter) mayHaveLength() bool {
	isUserData := p.kind == void && userData.In(p.Name)
	isSize := p.kind == integer && lengthName().MatchString(p.Name)
	return !isSize && p.pointers > 0 && p.length == nil && !p.isLength && p.Type.Bound == "" && !isUserData && p.kind != container
}

func (p *parameter) isCount() bool {
	return p.kind == integer && p.pointers <= 1 || p.kind == octet && p.pointers == 0
}

func (p *parameter) mayBeLengthOf(pointer *parameter) bool {
	switch {
	case !p.isCount() || notLength.In(p.Name):
		return false
	case p.pointers == 1 || p.Type.Reference != "":
		// After a constant string, this is more likely a result than the string's length.
		return lengthName().MatchString(p.Name) && pointer.isBytes() && (!pointer.constant || pointer.kind != character)
	case !pointer.isBytes():
		return pointer.pointers == 1 && lengthName().MatchString(p.Name)
	}
	return lengthName().MatchString(p.Name) || strings.HasSuffix(p.Type.Base, "size_t") || p.Name == "" && pointer.kind != character
}

// namesLength recognises pairs such as src and srcLen, or items and nitems.
func namesLength(length, pointer *parameter) bool {
	name, stem := strings.ToLower(length.Name), strings.ToLower(pointer.Name)
	rest := strings.Trim(strings.Replace(name, stem, "", 1), "_")
	return length.isCount() && pointer.pointers == 1 && len(stem) > 1 && strings.Contains(name, stem) && lengthName().MatchString(rest)
}
