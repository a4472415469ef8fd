apiVersion: v2
name: hermesd
description: An LLM agent behind an OpenAI-compatible API, with a pod for each session's commands
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
