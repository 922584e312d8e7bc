# In this folder: docker compose up --detach --build
name: quoth

services:
  quoth:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: ../.env
    environment:
      QUOTH_HOME: /data/home # Whatever .env says: data outside the volume is lost with the container.
    volumes:
      - data:/data
    # network_mode: host # For the webhook or the metrics, which listen only on loopback.
    init: true
    restart: unless-stopped
    stop_grace_period: 90s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  data:
