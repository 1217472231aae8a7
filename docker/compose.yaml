# The service on its embedded engine.
name: colike
services:
  colike:
    build: {context: .., dockerfile: docker/Dockerfile}
    environment:
      COLIKE_API_KEY: ${COLIKE_API_KEY:?Set it to a long random text}
      COLIKE_READ_KEY:
    ports: ["${COLIKE_PUBLISH:-127.0.0.1:8080}:8080"]
    volumes: [data:/data]
    init: true
    restart: unless-stopped
    stop_grace_period: 20s
volumes:
  data:
