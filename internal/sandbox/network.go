package sandbox

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/splice"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

const (
	// maxStreams bounds the memory that a guest's connections take on the host.
	maxStreams      = 512
	maxRequestBytes = 4 << 10
)

// serveEgress answers the streams that the guest opens, and returns the host's
// loopback destinations that it should forward.
func (s *Sandbox) serveEgress() []string {
	if s.spec.Gate == nil {
		s.disconnect()
	}
	s.workers.Go(func() {
		for {
			stream, err := s.session.Accept()
			if err != nil {
				return
			}
			if s.session.NumStreams() > maxStreams {
				s.end(errors.New("the sandbox opened more than 512 connections at once"))
			}
			s.workers.Go(func() { s.serveStream(s.online, stream) })
		}
	})
	var forward []string
	if s.images != nil {
		forward = append(forward, link.ImagesProxy)
	}
	if s.spec.Gate == nil {
		return forward
	}
	if s.spec.Handler != nil {
		forward = append(forward, handlerAddress)
	}
	for _, d := range s.spec.Gate.Policy().Loopback() {
		forward = append(forward, d.String())
	}
	return forward
}

func (s *Sandbox) serveStream(online context.Context, stream net.Conn) {
	gate := s.spec.Gate
	defer stream.Close()
	request, err := wire.Receive[wire.Request](stream, maxRequestBytes)
	if err == nil && s.images != nil && request.Op == wire.OpDial && request.Target == link.ImagesProxy {
		serveHTTP(s.life, s.images, stream) // tests need their images, and run offline
		return
	}
	if err != nil || online.Err() != nil {
		return
	}
	// Closing a stream only ends our half; the deadline also stops reading.
	defer context.AfterFunc(online, func() { _, _ = stream.Close(), stream.SetDeadline(time.Unix(1, 0)) })()
	switch request.Op { //nolint:exhaustive // the rest are not the guest's to ask
	case wire.OpLookup:
		_ = wire.Send(stream, wire.Reply{Ports: gate.Lookup(request.Target)})
	case wire.OpDial:
		if s.spec.Handler != nil && request.Target == handlerAddress {
			serveHTTP(online, s.spec.Handler, stream)
			return
		}
		remote, err := gate.Dial(online, request.Target)
		_ = wire.Send(stream, wire.ReplyTo(err))
		if err == nil {
			splice.Join(online, stream, remote)
		}
	case wire.OpProxy:
		serveHTTP(online, gate, stream)
	}
}

// serveHTTP accepts one connection, and serves it until it is done with.
func serveHTTP(online context.Context, handler http.Handler, stream net.Conn) {
	if wire.Send(stream, wire.Reply{}) != nil {
		return
	}
	egress.Serve(online, stream, handler)
}

// NetworkFailure returns, and forgets, the last time that an allowed server could not be reached or broke down.
func (s *Sandbox) NetworkFailure() error { return s.spec.Gate.NetworkFailure() }
