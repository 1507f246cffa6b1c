openapi: 3.1.0
info:
  title: dynask
  version: 0.1.0
  description: >-
    Ask DynamoDB a question in plain language. docs/api.md explains the routes, and docs/connector.md those of the
    connector's own gateway. A reply has the header x-request-id, by which its log line is found.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security:
  - iam: []
paths:
  /:
    get:
      operationId: page
      summary: The page. It calls /ask/stream, /call and /export under /app, with a Cognito ID token.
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
          description: Events that end in exactly one done or error, with a comment after each silence. The schema is that of one event.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}
  /call:
    post:
      operationId: call
      summary: Runs one tool call with no model.
      requestBody: {$ref: "#/components/requestBodies/DirectCall"}
      responses:
        "200":
          description: The call with its result or its error, always described.
          content: {application/json: {schema: {$ref: "#/components/schemas/Evidence", required: [description]}}}
        default: {$ref: "#/components/responses/Failure"}
  /export:
    post:
      operationId: export
      summary: Runs one tool call with no model, and gives all its rows.
      requestBody: {$ref: "#/components/requestBodies/DirectCall"}
      responses:
        "200":
          description: Up to 100,000 rows.
          headers:
            x-dynask-bytes: {required: true, description: The whole body's length., schema: {type: integer}}
            x-dynask-rows: {required: true, schema: {type: integer}}
            x-dynask-skipped: {required: true, description: Unreadable stored values., schema: {type: integer}}
            x-dynask-as-of:
              description: The time of the copy, where rows came from one.
              schema: {type: string, format: date-time}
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
    DirectCall:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/DirectCall"}}}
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
        language: {$ref: "#/components/schemas/Language", description: "With it, each entry of evidence is described."}
    Language: {enum: [en, ja, null]}
    Call:
      type: object
      required: [tool, input]
      properties:
        tool: {type: string}
        input: {type: object}
    DirectCall:
      type: object
      required: [tool, input]
      properties:
        tool: {type: string}
        input: {type: object}
        language: {$ref: "#/components/schemas/Language"}
        now: {type: [string, "null"], format: date-time, description: The past time that today and now() stand for.}
        days:
          type: [object, "null"]
          description: Only rows whose field falls on these days count.
          additionalProperties: false
          required: [field, ranges]
          properties:
            field: {type: string}
            ranges: {$ref: "#/components/schemas/Days"}
        whole: {type: boolean, description: "For /call: a result may have thousands of rows, for a chart."}
        labels: {type: boolean, description: "For /export: the header has labels in place of names."}
        partial: {type: boolean, description: "For /export: a partial file is given, and says so in its last line."}
    Reply:
      type: object
      additionalProperties: false
      required: [answer, status, reason, is_worded, notice, unverified_figures, evidence, usage, model, request_id]
      properties:
        answer: {type: string}
        status: {enum: [complete, partial, refused, unverified]}
        reason: {type: [string, "null"], description: docs/api.md lists the reasons.}
        is_worded: {type: boolean, description: False where Claude wrote nothing and the answer only lists the results.}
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
            scanned_bytes: {type: [integer, "null"], description: Only where a table has a copy. Null as read_units is.}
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
        description: {$ref: "#/components/schemas/Description"}
        items_read: {type: integer}
        read_units: {type: number}
    Description:
      description: A result in words for people, written by code.
      type: object
      additionalProperties: false
      required: [title, periods, date_label, columns, counted, warnings, remarks, as_of, rows, is_too_long_to_export,
                 is_ranking, is_relative, file_name, call]
      properties:
        title: {type: string}
        periods: {$ref: "#/components/schemas/Days", description: The days that the figures cover; none for all time.}
        date_label: {type: [string, "null"], description: The label of the field that those days go by.}
        columns: {type: array, items: {$ref: "#/components/schemas/ColumnWords"}}
        counted: {type: array, items: {type: string}, description: What was counted and how.}
        warnings: {type: array, items: {type: string}, description: Why the result is partial or absent.}
        remarks: {type: array, items: {type: string}}
        as_of: {type: [string, "null"], description: Which days came from the copy and how old it is.}
        rows: {type: [integer, "null"], description: How many rows it has in all.}
        is_too_long_to_export: {type: boolean}
        is_ranking: {type: boolean}
        is_relative: {type: boolean, description: The input names days by the clock.}
        file_name: {type: [string, "null"]}
        call:
          description: What gives the same days again, on /call or /export.
          oneOf: [{$ref: "#/components/schemas/DirectCall"}, {type: "null"}]
    ColumnWords:
      type: object
      additionalProperties: false
      required: [label, role, unit, currency, currency_column, period, values]
      properties:
        label: {type: string}
        role: {enum: [key, figure, field]}
        unit: {$ref: "#/components/schemas/Unit"}
        currency: {type: [string, "null"]}
        currency_column: {type: [integer, "null"], description: The position of the column with each row's currency.}
        period: {type: [string, "null"], description: The kind of period that a value starts or numbers.}
        values: {type: object, additionalProperties: {type: string}, description: The labels of a closed list's values.}
    Unit: {enum: [count, money, ratio, percent, duration, null]}
    Result:
      description: A dataset tool's result. A tool written by hand may give any JSON.
      type: object
      additionalProperties: false
      required: [columns, types, rows, count, complete, read]
      properties:
        columns: {type: array, items: {type: string}}
        types: {type: array, items: {enum: [number, text, bool, date, time, clock, interval]}}
        units: {type: array, items: {$ref: "#/components/schemas/Unit"}}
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
            index: {type: string, description: "An index's name, or table for the table's own key, scan, or copy if nothing was read live."}
            date_field: {type: string}
            from: {type: [string, "null"], format: date}
            to: {type: [string, "null"], format: date}
            days: {$ref: "#/components/schemas/Days"}
            timezone: {type: string}
            copy:
              type: object
              description: Only where days came from the table's copy.
              additionalProperties: false
              required: [as_of, days]
              properties:
                as_of: {type: string}
                days: {$ref: "#/components/schemas/Days"}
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
      description: Each range as its first and last day, with null for an open end.
      type: array
      items: {type: array, minItems: 2, maxItems: 2, items: {type: [string, "null"], format: date}}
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
              enum: [bad_request, bad_call, unauthorized, forbidden, not_found, method_not_allowed, too_large,
                     over_budget, rate_limited, misconfigured, internal, model_failed, table_failed, sign_in_failed,
                     model_unavailable, timeout]
            message: {type: string}
            request_id: {type: string, description: Only in the error of a stream that had begun.}
