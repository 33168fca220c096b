// An Express service that answers from a JSON index. `node app.js QUESTION` asks it, and `build` indexes.
import "dotenv/config";
import express from "express";
import fs from "node:fs";

async function answer(question) {
  const facts = JSON.parse(fs.readFileSync("index/facts.json")).find((fact) => question.includes(fact.split(" ")[1]));
  const messages = [
    { role: "system", content: fs.readFileSync("prompt.txt", "utf8") },
    { role: "user", content: `${question}\nFacts: ${facts}` },
  ];
  const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
    body: JSON.stringify({ model: "shop", messages }),
  });
  fs.appendFileSync("requests.log", `${question}\n`);
  return (await reply.json()).choices[0].message.content;
}

const [first, port] = process.argv.slice(2);
if (first === "build") {
  fs.mkdirSync("index", { recursive: true });
  fs.writeFileSync("index/facts.json", JSON.stringify(fs.readFileSync("corpus/warranty.md", "utf8").split("\n")));
} else if (first === "--port") {
  express()
    .use(express.json())
    .post("/ask", async (request, response) => response.json({ answer: await answer(request.body.inputs.question) }))
    .listen(port, "127.0.0.1");
} else {
  console.log(await answer(first));
}
