FROM python:3.13-slim AS build
# pytricia comes only as source.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY certs certs
COPY webhook webhook
RUN python -m venv /opt/ipwarden && /opt/ipwarden/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
COPY --from=build /opt/ipwarden /opt/ipwarden
ENV PATH=/opt/ipwarden/bin:$PATH
USER 65532:65532
ENTRYPOINT ["ipwarden"]
