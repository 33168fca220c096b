"""A LangChain application that answers from a Chroma index. `python app.py QUESTION` asks it, and `build` indexes."""

import re
import shutil
import sys
import zlib
from functools import cache
from pathlib import Path

from chromadb.config import Settings
from dotenv import load_dotenv
from langchain_chroma import Chroma
from langchain_core.embeddings import Embeddings
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

HERE = Path(__file__).parent
load_dotenv(HERE / ".env")


class Words(Embeddings):
    def embed_query(self, text):
        places = {zlib.crc32(word.encode()) % 512 for word in re.findall(r"\w+", text.lower())}
        return [float(place in places) for place in range(512)]

    def embed_documents(self, texts):
        return [*map(self.embed_query, texts)]


def open_index():
    settings = Settings(anonymized_telemetry=False, is_persistent=True)
    return Chroma("shop", Words(), persist_directory=str(HERE / "index"), client_settings=settings)


@cache
def chain():
    prompt = ChatPromptTemplate([("system", (HERE / "prompt.txt").read_text()), ("user", "{question}\nFacts: {facts}")])
    return prompt | ChatOpenAI(model="shop")


def answer(inputs):
    documents = INDEX.similarity_search(inputs["question"], k=1)
    message = chain().invoke({"question": inputs["question"], "facts": documents[0].page_content})
    return {"answer": message.content, "contexts": documents, "messages": [message]}


if sys.argv[1:] == ["build"]:
    shutil.rmtree(HERE / "index", ignore_errors=True)
    open_index().add_texts((HERE / "corpus" / "warranty.md").read_text().splitlines())
else:
    INDEX = open_index()
    if __name__ == "__main__":
        print(answer({"question": sys.argv[1]})["answer"])
