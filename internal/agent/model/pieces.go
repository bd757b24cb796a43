package model

// callPiece is part of a streamed call. Servers leave out, repeat or reuse its index, ID and tool.
type callPiece struct {
	index           int64
	indexed         bool
	id, tool, input string
}

// callJoiner works out which pieces make one call.
type callJoiner struct {
	draft *draft
	open  map[int64]*openCall
	last  *openCall
}

type openCall struct {
	*callDraft
	nesting nesting
}

func (j *callJoiner) add(piece callPiece) {
	call := j.open[piece.index]
	if !piece.indexed || call == nil && piece.id == "" && piece.tool == "" {
		call = j.last
	}
	if call == nil || call.isFollowedBy(piece) {
		if call != nil && piece.tool == "" {
			piece.tool = call.tool
		}
		call = &openCall{callDraft: j.draft.addCall(piece.id, piece.tool, "")}
		j.open[piece.index] = call
	}
	if call.tool == "" {
		call.tool = piece.tool
		j.draft.size += len(piece.tool)
	}
	j.last = call
	j.draft.write(&call.input, piece.input)
	call.nesting.feed(piece.input)
}

// isFollowedBy reports whether a piece with the same index starts another call.
func (c *openCall) isFollowedBy(piece callPiece) bool {
	if piece.tool != "" && c.tool != "" && (piece.tool != c.tool || piece.id != "" && piece.id != c.id) {
		return true
	}
	return c.nesting.closed && len(piece.input) > 0 && piece.input[0] == '{'
}

// nesting follows JSON just far enough to see an object end, reading each byte once.
type nesting struct {
	depth                     int
	inString, escaped, closed bool
}

func (n *nesting) feed(piece string) {
	for _, c := range []byte(piece) {
		switch {
		case n.escaped:
			n.escaped = false
		case n.inString:
			n.escaped, n.inString = c == '\\', c != '"'
		case c == '"':
			n.inString = true
		case c == '{':
			n.depth++
			n.closed = false
		case c == '}':
			n.depth--
			n.closed = n.depth == 0
		}
	}
}
