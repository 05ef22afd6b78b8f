"""The stand-ins. Each is imported under the real package's name, as `flash_attn`, and never through this one."""
