openapi: 3.1.0
info:
  title: dynask
  version: 0.1.0
  description: Ask DynamoDB a question in plain language. docs/api.md explains the routes.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security:
  - iam: []
paths:
  /:
    get:
      operationId: page
      summary: The page. It calls /ask/stream and /export under /app, with a Cognito ID token.
      security: []
      responses:
        "200":
          description: The page.
          content: {text/html: {schema: {type: string}}}
  /ask:
    post:
      operationId: ask
      summary: Answers a question.
      requestBody: {$ref: "#/components/requestBodies/Question"}
      responses:
        "200":
          description: The reply, which may be partial.
          content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}
        default: {$ref: "#/components/responses/Failure"}
  /ask/stream:
    post:
      operationId: askStream
      summary: Answers a question in server-sent events.
      requestBody: {$ref: "#/components/requestBodies/Question"}
      responses:
        default:
          description: Events that end in exactly one done or error. The schema is that of one event.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}
  /export:
    post:
      operationId: export
      summary: Runs one tool call with no model, and gives all its rows.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}
      responses:
        "200":
          description: Up to 100,000 rows.
          headers:
            x-dynask-bytes: {required: true, description: The whole body's length., schema: {type: integer}}
            x-dynask-rows: {required: true, schema: {type: integer}}
            x-dynask-skipped: {required: true, description: Unreadable stored values., schema: {type: integer}}
          content: {text/csv: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}
  /mcp:
    post:
      operationId: mcp
      summary: The tools, over MCP's streamable HTTP, without sessions.
      requestBody:
        required: true
        content: {application/json: {schema: {type: object}}}
      responses:
        "200":
          description: A JSON-RPC response.
          content: {application/json: {schema: {type: object, required: [jsonrpc]}}}
        "202": {description: A notification was taken.}
        "403": {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    iam: {type: apiKey, in: header, name: Authorization, description: AWS Signature Version 4 for execute-api.}
  requestBodies:
    Question:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/Question"}}}
  responses:
    Failure:
      description: A failure with nothing to show. docs/limits.md gives each code's status.
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  schemas:
    Question:
      type: object
      additionalProperties: false
      required: [question]
      properties:
        question: {type: string, minLength: 1, maxLength: 8000}
        history:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [question, answer]
            properties:
              question: {type: string}
              answer: {type: string}
              calls: {type: array, items: {$ref: "#/components/schemas/Call"}}
        tool_choice:
          type: object
          additionalProperties: false
          required: [type]
          properties:
            type: {enum: [auto, any, tool, none]}
            name: {type: string}
            disable_parallel_tool_use: {type: boolean}
    Call:
      type: object
      required: [tool, input]
      properties:
        tool: {type: string}
        input: {type: object}
    Reply:
      type: object
      additionalProperties: false
      required: [answer, status, reason, notice, unverified_figures, evidence, usage, model, request_id]
      properties:
        answer: {type: string}
        status: {enum: [complete, partial, refused, unverified]}
        reason: {type: [string, "null"]}
        notice: {type: [string, "null"]}
        unverified_figures: {type: array, items: {type: string}}
        evidence: {type: array, items: {$ref: "#/components/schemas/Evidence"}}
        usage:
          type: object
          additionalProperties: false
          required: [model_calls, input_tokens, cached_tokens, output_tokens, read_units]
          properties:
            model_calls: {type: integer}
            input_tokens: {type: integer}
            cached_tokens: {type: integer}
            output_tokens: {type: integer}
            read_units: {type: [number, "null"], description: Null for a caller who is confined to a scope.}
        model: {type: string}
        request_id: {type: string}
    Evidence:
      type: object
      additionalProperties: false
      required: [tool, input]
      oneOf: [{required: [result]}, {required: [error]}]
      properties:
        id: {type: string, description: Only in a tool_result event.}
        tool: {type: string}
        input: {type: object}
        result: {$ref: "#/components/schemas/Result"}
        error: {type: string}
        items_read: {type: integer}
        read_units: {type: number}
    Result:
      description: A dataset tool's result. A tool written by hand may give any JSON.
      type: object
      additionalProperties: false
      required: [columns, types, rows, count, complete, read]
      properties:
        columns: {type: array, items: {type: string}}
        types: {type: array, items: {enum: [number, text, bool, date, time, clock, interval]}}
        units: {type: array, items: {enum: [count, money, ratio, percent, duration, null]}}
        rows: {type: array, items: {type: array, items: {type: [string, integer, boolean, "null"]}}}
        count: {type: [integer, "null"]}
        complete: {type: boolean}
        reason: {type: string}
        covered: {$ref: "#/components/schemas/Days"}
        read:
          type: object
          additionalProperties: false
          required: [index, timezone]
          properties:
            index: {type: string, description: "An index's name, or table for the table's own key, or scan."}
            date_field: {type: string}
            from: {type: [string, "null"], format: date}
            to: {type: [string, "null"], format: date}
            days: {$ref: "#/components/schemas/Days"}
            timezone: {type: string}
            subqueries:
              type: array
              description: For each subquery, its dataset and a read of this same shape.
              items: {type: object, required: [dataset, read]}
            listed: {type: object, additionalProperties: {type: array, items: {type: string}}}
        skipped: {type: object, additionalProperties: {type: integer}}
        left_out: {type: object, additionalProperties: {type: integer}}
        filled: {type: integer}
        clipped: {type: array, items: {type: string}}
        notes: {type: array, items: {type: string}}
    Days:
      type: array
      items: {type: array, minItems: 2, maxItems: 2, items: {type: string, format: date}}
    Event:
      type: object
      required: [event, data]
      oneOf:
        - properties: {event: {const: tool_call}, data: {$ref: "#/components/schemas/Call", required: [id]}}
        - properties: {event: {const: tool_result}, data: {$ref: "#/components/schemas/Evidence", required: [id]}}
        - properties:
            event: {const: text}
            data: {type: object, required: [text], properties: {text: {type: string}, reset: {const: true}}}
        - properties: {event: {const: done}, data: {$ref: "#/components/schemas/Reply"}}
        - properties: {event: {const: error}, data: {$ref: "#/components/schemas/Failure"}}
    Failure:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message]
          properties:
            code:
              enum: [bad_request, bad_call, forbidden, not_found, method_not_allowed, too_large, over_budget,
                     rate_limited, misconfigured, internal, model_failed, table_failed, model_unavailable, timeout]
            message: {type: string}
