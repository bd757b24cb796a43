package image

import (
	"context"
	"net/http"

	"github.com/caulk-project/caulk/internal/transfer"
)

// maxAnswer holds for all but layers: manifests, tokens and pages of lists.
const maxAnswer = 32 << 20

// bounded ends an answer that is too long.
type bounded struct{ http.RoundTripper }

type expectedSize struct{}

// expecting lets the answers under ctx be as long as size.
func expecting(ctx context.Context, size int64) context.Context {
	return context.WithValue(ctx, expectedSize{}, size)
}

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		size, _ := request.Context().Value(expectedSize{}).(int64)
		response.Body = transfer.Limit(response.Body, max(size, maxAnswer))
	}
	return response, err
}
