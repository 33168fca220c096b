"""langserve_app.py PORT MODEL_URL: LangChain chains behind LangServe."""

import sys
from operator import itemgetter

import uvicorn
from fastapi import FastAPI
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnablePassthrough
from langchain_openai import ChatOpenAI
from langserve import add_routes


def refund(order: int) -> str:
    """Refund an order."""
    return "Refunded."


port, model_url = sys.argv[1:]
model = ChatOpenAI(model="scripted", base_url=model_url, api_key="none", max_retries=0, stream_usage=True)
text = itemgetter("question") | model | StrOutputParser()
rag = RunnablePassthrough.assign(docs=lambda _: [{"page_content": "Returns take 30 days."}]).assign(answer=text)

app = FastAPI()
add_routes(app, text, path="/text", input_type=dict)
add_routes(app, rag, path="/rag", input_type=dict)
add_routes(app, itemgetter("question") | model.bind_tools([refund]), path="/tools", input_type=dict)
uvicorn.run(app, host="127.0.0.1", port=int(port))
