# From the repository's root: docker build -f deploy/Dockerfile -t caulk .
FROM golang:1.26-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends cargo maven npm python3-pip python3-venv tini && rm -rf /var/lib/apt/lists/*
COPY . /src
# The doctor's own checks cannot pass while an image is built, so only what it installs counts.
RUN cd /src && CGO_ENABLED=0 go build -o /usr/local/bin/caulk ./cmd/caulk \
	&& (CAULK_HOME=/opt/caulk caulk doctor --install --with buildah --with clang || true) \
	&& mv /opt/caulk/data/bin/runsc /usr/local/bin/ && command -v runc buildah clang \
	&& go clean -cache -modcache && rm -rf /src /opt/caulk /var/lib/apt/lists/*
ENV CAULK_HOME=/var/lib/caulk
ENTRYPOINT ["tini", "--", "caulk"]
