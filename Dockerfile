FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/ \
    -ldflags "-s -w -X github.com/taskbrief/taskbrief/internal/cli/version.version=$VERSION" ./cmd/...

# Alpine, not scratch: it brings certificate authorities, and wget for the health check.
FROM alpine:3.22
RUN adduser -D -u 10001 -h /data taskbrief
COPY --from=build /out/ /usr/local/bin/
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /data
ENV TASKBRIEF_DATA=/data TASKBRIEF_HTTP=0.0.0.0:8090
VOLUME /data
EXPOSE 8090
HEALTHCHECK --interval=10s --timeout=3s --start-period=40s \
    CMD ["wget", "-q", "-Y", "off", "-O", "/dev/null", "http://127.0.0.1:8090/readyz"]
ENTRYPOINT ["worker"]
