# Git cannot show that two clusters reach each other.
networks:
  - {name: core, clusters: [ams, fra]}
