FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
RUN apk add --no-cache git
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN sh .ci/notices /doc/THIRD_PARTY_NOTICES.txt && cp LICENSE /doc/
RUN --mount=type=cache,target=/root/.cache/go-build \
    VERSION=${VERSION:-$(git describe --tags --always | sed 's/^v//')} && \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -buildvcs=false -o /out/ \
    -ldflags "-s -w -X github.com/taskbrief/taskbrief/internal/cli/version.version=$VERSION" ./cmd/...

# Alpine, not scratch: it brings certificate authorities, and wget for the health check. The publisher's history needs git.
FROM alpine:3.22
RUN apk add --no-cache git && adduser -D -u 10001 -h /data taskbrief
COPY --from=build /out/ /usr/local/bin/
COPY --from=build /doc/ /usr/share/doc/taskbrief/
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /data
ENV TASKBRIEF_DATA=/data TASKBRIEF_HTTP=0.0.0.0:8090
VOLUME /data
EXPOSE 8090
# The check stays when the entry point is another command, which has no probe.
HEALTHCHECK --interval=10s --timeout=3s --start-period=40s \
    CMD ! pidof worker || [ "$TASKBRIEF_HTTP" = off ] || wget -q -Y off -O /dev/null "http://127.0.0.1:${TASKBRIEF_HTTP##*:}/readyz"
ENTRYPOINT ["worker"]
