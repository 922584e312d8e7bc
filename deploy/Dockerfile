# From the repository's root: docker build --file deploy/Dockerfile --tag quoth .
FROM python:3.11-slim

WORKDIR /opt/quoth
# Named one by one, so that .env cannot reach the image.
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY bot bot
COPY engine engine
COPY migrations migrations
COPY docs/manual docs/manual
RUN python -m pip install --no-cache-dir --constraint constraints.txt --editable . \
    && useradd --uid 10001 --home-dir /data quoth \
    && install --directory --owner quoth --group quoth --mode 700 /data

USER quoth
WORKDIR /data
ENV QUOTH_HOME=/data/home
VOLUME /data
ENTRYPOINT ["quoth"]
