# Any Debian 12 image will do as the base.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY scripts/packages/build /tmp/packages
RUN apt-get update \
 && grep -vE '^(#|libav(codec|format)-dev)' /tmp/packages \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends \
    ca-certificates python3-pip
WORKDIR /src
COPY scripts/common.sh scripts/
COPY scripts/packages/arrow scripts/packages/
RUN bash -c 'source scripts/common.sh && install_arrow python3'
COPY scripts/build-ffmpeg scripts/
RUN scripts/build-ffmpeg /opt/ffmpeg
ENV PKG_CONFIG_PATH=/opt/ffmpeg/lib/pkgconfig
COPY CMakeLists.txt CMakePresets.json ./
COPY cmake cmake
COPY config config
COPY proto proto
COPY core core
COPY client/cpp client/cpp
COPY server server
RUN cmake --preset release \
 && cmake --build build --parallel "$(nproc)" --target feedline \
 && cmake --install build --component daemon --strip --prefix /out \
 && cp -P /opt/ffmpeg/lib/libav*.so.* /out/lib/feedline \
 && cp -r /opt/ffmpeg/notices /out/share/doc/feedline

FROM ${BASE} AS daemon
COPY scripts/packages/run /tmp/packages
RUN apt-get update \
 && grep -v '^#' /tmp/packages \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* /tmp/packages \
 && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin feedline \
 && mkdir /data \
 && install -d -o 10001 -g 10001 /var/cache/feedline
COPY --from=build /out /usr/local
USER 10001:10001
# With these addresses it starts only if it is given TLS and authentication, or --insecure.
ENV FEEDLINE_LISTEN=0.0.0.0:7450 FEEDLINE_HTTP_LISTEN=0.0.0.0:7451 FEEDLINE_DATA_ROOT=/data \
    FEEDLINE_CACHE_DIR=/var/cache/feedline
EXPOSE 7450 7451
HEALTHCHECK --interval=10s --timeout=5s CMD ["feedline", "health"]
ENTRYPOINT ["feedline"]
CMD ["serve"]

# For Python transforms and chat templates: docker build --target python
FROM daemon AS python
USER root
COPY client/python /tmp/client
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv \
 && python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir '/tmp/client[bfloat16,chat]' \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* /tmp/client
ENV PATH=/opt/venv/bin:$PATH
USER 10001:10001

# The last stage is the default.
FROM daemon
