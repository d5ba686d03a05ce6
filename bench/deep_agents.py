"""deepagents on the same mission, with its defaults. It runs in an environment of its own. Usage: URL OBJECTIVE"""

import sys

from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="bench", base_url=sys.argv[1], api_key="none", profile={"max_input_tokens": 100_000})
agent = create_deep_agent(model=model, backend=LocalShellBackend(root_dir=".", inherit_env=True))
agent.invoke({"messages": [{"role": "user", "content": sys.argv[2]}]}, {"recursion_limit": 1_000_000})
