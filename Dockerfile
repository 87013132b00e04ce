FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /out/fermata ./cmd/fermata && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/fermata /fermata
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
VOLUME /data
EXPOSE 7420
# There is no home folder to save credentials in, so set FERMATA_ADMIN_TOKEN.
ENTRYPOINT ["/fermata"]
CMD ["serve", "--quiet", "--listen", ":7420", "--data", "/data"]
