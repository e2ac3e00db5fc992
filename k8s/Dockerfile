# From the repository's root: docker build -f k8s/Dockerfile -t joinbus:dev .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/usr/local/bin/joinbus ./cmd/joinbus
RUN install -d -m 1777 /out/tmp && install -d /empty && \
    install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /out/ /
COPY --from=build --chown=65532:65532 /empty /var/lib/joinbus
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 4222 6222 8222
ENTRYPOINT ["joinbus"]
CMD ["--help"]
