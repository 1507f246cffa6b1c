// Writes the ElectroDB, DynamoDB-Toolbox and OneTable fixtures from generate.py's shop.json. Each library talks to a
// real SDK client whose transport only records, so an item is what would have gone over the wire.
import crypto from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";

import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import { Table as OneTable } from "dynamodb-onetable";
import * as toolbox from "dynamodb-toolbox";
import { Entity as ElectroEntity } from "electrodb";

const STATUSES = ["PENDING", "PAID", "SHIPPED", "CANCELLED"];
const shop = JSON.parse(readFileSync("shop.json", "utf8"));
const versions = JSON.parse(readFileSync("package.json", "utf8")).dependencies;

// The libraries make their own timestamps and ULIDs, so the clock and the random bytes are fixed.
mock.timers.enable({ apis: ["Date"] });
const setClock = (at) => mock.timers.setTime(Date.parse(at));
let draws = 0;
mock.method(crypto, "randomBytes", (outputLength) =>
  crypto.createHash("shake256", { outputLength }).update(String(draws++)).digest(),
);

function recorder(items) {
  async function handle(request) {
    const operation = request.headers["x-amz-target"].split(".")[1];
    const body = JSON.parse(typeof request.body === "string" ? request.body : new TextDecoder().decode(request.body));
    if (operation === "PutItem") items.push(body.Item);
    else if (operation === "TransactWriteItems") items.push(...body.TransactItems.map((write) => write.Put.Item));
    else throw new Error(`unexpected ${operation}`);
    return { response: { statusCode: 200, headers: {}, body: Buffer.from("{}") } };
  }
  return new DynamoDBClient({
    region: "local",
    endpoint: "http://recorder.invalid",
    defaultsMode: "standard",
    credentials: { accessKeyId: "none", secretAccessKey: "none" },
    requestHandler: { handle },
  });
}

function createTable(TableName, key, IndexName, indexKey) {
  const keySchema = (names) => names.map((AttributeName, n) => ({ AttributeName, KeyType: n ? "RANGE" : "HASH" }));
  return {
    TableName,
    BillingMode: "PAY_PER_REQUEST",
    AttributeDefinitions: [...key, ...indexKey].map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
    KeySchema: keySchema(key),
    GlobalSecondaryIndexes: [{ IndexName, KeySchema: keySchema(indexKey), Projection: { ProjectionType: "ALL" } }],
  };
}

/** Replays the shop. `put.customer` and `put.order` return the id that was stored. */
async function replay(put) {
  const ids = new Map();
  for (const { id, at, ...fields } of shop.customers) {
    setClock(at);
    ids.set(id, await put.customer(id, fields));
  }
  for (const { id, customerId, at, fields, tags, lines } of shop.orders) {
    setClock(at);
    const order = { customerId: ids.get(customerId), ...fields, ...(tags.length > 0 && { tags: new Set(tags) }) };
    const orderId = await put.order(id, order);
    for (const line of lines) await put.line({ orderId, ...line });
  }
}

async function electrodb(client) {
  const table = "electro-shop";
  const index = "gsi1pk-gsi1sk-index";
  const text = { type: "string", required: true };
  const number = { type: "number", required: true };
  const now = () => new Date().toISOString();
  const stamps = {
    createdAt: { type: "string", readOnly: true, required: true, default: now },
    updatedAt: { type: "string", watch: "*", required: true, default: now, set: now },
  };
  const keys = (prefix, pk, sk) => ({
    pk: { field: `${prefix}pk`, composite: pk },
    sk: { field: `${prefix}sk`, composite: sk },
  });
  const entity = (name, attributes, indexes) =>
    new ElectroEntity(
      { model: { entity: name, version: "1", service: "shop" }, attributes: { ...attributes, ...stamps }, indexes },
      { client, table },
    );

  const Customer = entity(
    "customer",
    { customerId: text, name: text, email: text },
    { customer: keys("", ["customerId"], []) },
  );
  const Order = entity(
    "order",
    {
      orderId: text,
      customerId: text,
      status: { type: STATUSES, required: true },
      total: number,
      gift: { type: "boolean" },
      tags: { type: "set", items: "string" },
    },
    {
      order: { collection: "orderDetails", ...keys("", ["orderId"], []) },
      byCustomer: { index, ...keys("gsi1", ["customerId"], ["createdAt"]) },
    },
  );
  const OrderItem = entity(
    "orderItem",
    { orderId: text, sku: text, quantity: number, price: number },
    { item: { collection: "orderDetails", ...keys("", ["orderId"], ["sku"]) } },
  );

  await replay({
    customer: async (customerId, fields) => (await Customer.create({ customerId, ...fields }).go()).data.customerId,
    order: async (orderId, { tags, ...fields }) =>
      (await Order.create({ orderId, ...fields, ...(tags && { tags: [...tags] }) }).go()).data.orderId,
    line: (line) => OrderItem.create(line).go(),
  });
  return createTable(table, ["pk", "sk"], index, ["gsi1pk", "gsi1sk"]);
}

async function dynamodbToolbox(client) {
  const { Entity, PutItemCommand, Table, boolean, item, number, prefix, set, string } = toolbox;
  const name = "toolbox-shop";
  const key = (attribute) => ({ name: attribute, type: "string" });
  const table = new Table({
    name,
    documentClient: DynamoDBDocumentClient.from(client),
    partitionKey: key("PK"),
    sortKey: key("SK"),
    indexes: { GSI1: { type: "global", partitionKey: key("GSI1PK"), sortKey: key("_ct") } },
  });
  const prefixed = (attribute, text) => string().savedAs(attribute).transform(prefix(text));
  const constant = (text) => string().key().const(text).savedAs("SK").hidden();
  const entity = (entityName, attributes) => new Entity({ name: entityName, table, schema: item(attributes) });

  const Customer = entity("Customer", {
    customerId: prefixed("PK", "CUSTOMER").key(),
    sk: constant("PROFILE"),
    name: string(),
    email: string(),
  });
  const Order = entity("Order", {
    orderId: prefixed("PK", "ORDER").key(),
    sk: constant("META"),
    customerId: prefixed("GSI1PK", "CUSTOMER"),
    status: string().enum(...STATUSES),
    total: number(),
    gift: boolean(),
    tags: set(string()).optional(),
  });
  const OrderItem = entity("OrderItem", {
    orderId: prefixed("PK", "ORDER").key(),
    sku: prefixed("SK", "ITEM").key(),
    quantity: number(),
    price: number(),
  });

  const put = async (kind, fields) => (await kind.build(PutItemCommand).item(fields).send()).ToolboxItem;
  await replay({
    customer: async (customerId, fields) => (await put(Customer, { customerId, ...fields })).customerId,
    order: async (orderId, fields) => (await put(Order, { orderId, ...fields })).orderId,
    line: (line) => put(OrderItem, line),
  });
  return createTable(name, ["PK", "SK"], "GSI1", ["GSI1PK", "_ct"]);
}

async function onetable(client) {
  const template = (value) => ({ type: String, value });
  const id = { type: String, generate: "ulid" };
  const text = { type: String, required: true };
  const number = { type: Number, required: true };
  const schema = {
    format: "onetable:1.1.0",
    version: "0.0.1",
    indexes: { primary: { hash: "pk", sort: "sk" }, gs1: { hash: "gs1pk", sort: "gs1sk" } },
    models: {
      Customer: {
        pk: template("customer:${id}"),
        sk: template("customer:"),
        id,
        name: text,
        email: { ...text, unique: true },
      },
      Order: {
        pk: template("order:${id}"),
        sk: template("order:"),
        id,
        customerId: text,
        status: { ...text, enum: STATUSES },
        total: number,
        gift: { type: Boolean },
        tags: { type: Set },
        gs1pk: template("customer:${customerId}"),
        gs1sk: template("order:${created}:${id}"),
      },
      OrderItem: {
        pk: template("order:${orderId}"),
        sk: template("item:${sku}"),
        orderId: text,
        sku: text,
        quantity: number,
        price: number,
      },
    },
    params: { timestamps: true },
  };
  const table = new OneTable({ client, name: "onetable-shop", schema, partial: true });

  await replay({
    customer: async (_, fields) => (await table.create("Customer", fields)).id,
    order: async (_, fields) => (await table.create("Order", fields)).id,
    line: (line) => table.create("OrderItem", line),
  });
  return table.getTableDefinition();
}

const json = JSON.stringify;
for (const [file, library, run] of [
  ["electrodb.json", "electrodb", electrodb],
  ["toolbox.json", "dynamodb-toolbox", dynamodbToolbox],
  ["onetable.json", "dynamodb-onetable", onetable],
]) {
  const items = [];
  const schema = await run(recorder(items));
  const table = `{"schema":${json(schema)},\n"ttl":null,\n"items":[\n${items.map((item) => json(item)).join(",\n")}\n]}`;
  writeFileSync(
    join(process.argv[2], file),
    `{"library":${json(`${library} ${versions[library]}`)},\n"tables":[\n${table}\n],\n"truth":${json(shop.truth)}}\n`,
  );
}
