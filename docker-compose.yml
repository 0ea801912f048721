services:
  clickodds:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - state:/data
    environment:
      # Unset, an admin token is generated: docker compose exec clickodds clickodds token
      CLICKODDS_TOKEN: ${CLICKODDS_TOKEN:-}
      CLICKODDS_SCORING_TOKEN: ${CLICKODDS_SCORING_TOKEN:-}
      CLICKODDS_REQUIRED_MODELS: ${CLICKODDS_REQUIRED_MODELS:-}
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  state:
