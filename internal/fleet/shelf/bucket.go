package shelf

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/transfer"
)

// bucket is a Backend in an S3-compatible store.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

// OpenBucket makes no request.
func OpenBucket(ctx context.Context, settings config.Bucket) (Backend, error) {
	access, accessErr := settings.AccessKey.Read(ctx, "fleet.artifacts.access_key")
	key, keyErr := settings.SecretKey.Read(ctx, "fleet.artifacts.secret_key")
	address, err := url.Parse(settings.URL)
	if err = cmp.Or(accessErr, keyErr, err); err != nil {
		return nil, err
	}
	login := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if access.IsSet() {
		login = credentials.NewStaticV4(access.Reveal(), key.Reveal(), "")
	}
	transport, err := minio.DefaultTransport(address.Scheme == "https")
	if err != nil {
		return nil, err
	}
	var b bucket
	b.name, b.prefix, _ = strings.Cut(strings.Trim(address.Path, "/"), "/")
	b.client, err = minio.New(address.Host, &minio.Options{Creds: login, Secure: address.Scheme == "https", Region: settings.Region, MaxRetries: 3, Transport: transfer.Watched{RoundTripper: egress.Guard(transport), Patience: transfer.Patience}})
	if err != nil || b.name == "" {
		return nil, fault.Input("fleet.artifacts.url must name an endpoint and a bucket, like https://s3.example.com/BUCKET")
	}
	return b, nil
}

func (b bucket) Put(ctx context.Context, key string, content io.ReadSeeker, size int64) error {
	_, err := b.client.PutObject(ctx, b.name, path.Join(b.prefix, key), content, size, minio.PutObjectOptions{})
	return b.explain(err)
}

func (b bucket) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	content, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, path.Join(b.prefix, key), minio.GetObjectOptions{})
	return content, b.explain(err)
}

func (b bucket) Has(ctx context.Context, key string) (bool, error) {
	_, err := b.client.StatObject(ctx, b.name, path.Join(b.prefix, key), minio.StatObjectOptions{})
	if isMissing(err) {
		return false, nil
	}
	return err == nil, b.explain(err)
}

func (b bucket) Remove(ctx context.Context, key string) error {
	return b.explain(b.client.RemoveObject(ctx, b.name, path.Join(b.prefix, key), minio.RemoveObjectOptions{}))
}

func isMissing(err error) bool { return minio.ToErrorResponse(err).Code == "NoSuchKey" }

func (b bucket) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case isMissing(err):
		return fmt.Errorf("the bucket %s: %w", b.name, fs.ErrNotExist)
	}
	return fmt.Errorf("the bucket %s: %w; check fleet.artifacts", b.name, err)
}
