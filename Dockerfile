FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/topic-weaver/weaver/internal/version.release=$VERSION" -o /weaver ./cmd/weaver
RUN mkdir /state

FROM scratch
# For clusters and token issuers with public certificates.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /weaver /usr/local/bin/weaver
COPY LICENSE /LICENSE
# For the default snapshot, which then outlasts a restart of the container.
COPY --from=build --chown=65532:65532 /state /var/lib/weaver
ENV XDG_STATE_HOME=/var/lib
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/weaver"]
CMD ["serve", "--config", "/etc/weaver/weaver.yaml"]
