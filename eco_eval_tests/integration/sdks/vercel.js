// An agent on Vercel's AI SDK: `node vercel.js MODEL_URL [generate|stream]`. It prints its messages, or else sends its trace.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { generateText, readUIMessageStream, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, traced] = process.argv.slice(2);
const question = "Where is order 7?";
const request = {
  model: createOpenAICompatible({ name: "local", baseURL })("small"),
  prompt: question,
  stopWhen: stepCountIs(3),
  tools: {
    find_order: tool({
      inputSchema: z.object({ order: z.string() }),
      execute: async ({ order }) => `Order ${order} was shipped on Monday.`,
    }),
  },
  experimental_telemetry: { isEnabled: Boolean(traced) },
};

if (traced) {
  const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(new OTLPTraceExporter())] });
  provider.register();
  await (traced === "stream" ? streamText(request).consumeStream() : generateText(request));
  await provider.forceFlush();
  await provider.shutdown();
} else {
  let reply;
  for await (reply of readUIMessageStream({ stream: streamText(request).toUIMessageStream() }));
  const { response } = await generateText(request);
  const vercel_model = [{ role: "user", content: question }, ...response.messages];
  const vercel_ui = [{ id: "1", role: "user", parts: [{ type: "text", text: question }] }, reply];
  console.log(JSON.stringify({ vercel_model, vercel_ui }));
}
