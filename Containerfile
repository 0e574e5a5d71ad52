FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path server --features cluster --root /built \
    && strip /built/bin/grainlog \
    && install --directory --mode 700 /built/lib/grainlog

FROM debian:bookworm-slim
# For a store and for the receivers of alerts.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/bin/grainlog /usr/local/bin/
COPY --from=build --chown=10001:10001 /built/lib/grainlog /var/lib/grainlog
USER 10001:10001
VOLUME /var/lib/grainlog

# Beyond loopback, so the server starts only with GRAINLOG_USERS or GRAINLOG_ALLOW_ANONYMOUS.
ENV GRAINLOG_DATA=/var/lib/grainlog \
    GRAINLOG_NATIVE=0.0.0.0:9000 \
    GRAINLOG_HTTP=0.0.0.0:8123 \
    GRAINLOG_LINE=0.0.0.0:9009
EXPOSE 8123 9000 9009
ENTRYPOINT ["grainlog"]
CMD ["serve"]
