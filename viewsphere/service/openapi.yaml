openapi: 3.1.0
info:
  title: viewsphere
  version: set when it is served
  description: >-
    Known objects and their poses, in a posted picture or in one taken on request. Lengths are millimetres or the
    picture's pixels, and angles are degrees. Later releases may add keys to an answer.
security: [{}, {token: []}]
paths:
  /recognize:
    post:
      operationId: recognize
      summary: Find the known objects in a posted picture
      parameters: &search
        - name: expect
          in: query
          description: NAME or NAME=N. These objects are there, and their best poses are reported whatever they score
          schema: {type: array, items: {type: string}}
        - name: objects
          in: query
          description: Look for these alone
          schema: {type: array, items: {type: string}}
        - name: min_score
          in: query
          schema: {type: number, minimum: 0, maximum: 1}
        - name: max_objects
          in: query
          schema: {type: integer, minimum: 1}
        - name: region
          in: query
          description: Left, top, width and height of the part of the picture to look at
          explode: false
          schema: {type: array, items: {type: integer}, minItems: 4, maxItems: 4}
        - name: robot_pose
          in: query
          description: >-
            For a wrist camera, the flange's pose in the format that it was calibrated with, with commas between its
            values. Once for each picture
          schema: {type: array, items: {type: string}, maxItems: 8}
        - name: outline
          in: query
          description: Add each object's outline
          schema: {type: boolean}
      requestBody:
        required: true
        description: A picture file of up to 64 MB and 80 megapixels. Its content tells its format
        content:
          application/octet-stream: {}
          image/*: {}
          multipart/form-data:
            schema:
              type: object
              properties:
                picture:
                  description: One, or several of one scene from a wrist camera, which give one result
                  type: array
                  items: {type: string, format: binary}
                  maxItems: 8
      responses:
        "200": {$ref: "#/components/responses/Result"}
        "413":
          description: The body is larger than 64 MB
          content:
            text/plain: {}
        4XX: {$ref: "#/components/responses/Refusal"}
  /capture:
    post:
      operationId: capture
      summary: Take a picture that is exposed after this request, and find the known objects in it
      parameters: *search
      responses:
        "200": {$ref: "#/components/responses/Result"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /model:
    get:
      operationId: model
      summary: The known objects. It also tells that the service is ready
      responses:
        "200":
          description: The objects by name
          content:
            application/json:
              schema:
                type: object
                required: [objects]
                properties:
                  objects:
                    type: object
                    additionalProperties:
                      type: object
                      required: [symmetry, grasps]
                      properties:
                        symmetry: {enum: [none, half-turn, round]}
                        grasps: {type: array, items: {type: string}}
        4XX: {$ref: "#/components/responses/Refusal"}
  /openapi.json:
    get:
      operationId: description
      summary: This description
      responses:
        "200":
          description: OpenAPI 3.1
          content:
            application/json: {}
        4XX: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed if the service was started with VIEWSPHERE_TOKEN, as it must be beyond loopback
  responses:
    Result:
      description: The detections, best first
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Result"}
    Refusal:
      description: >-
        400: the picture or an option cannot be used. 401: the token is missing or wrong. 403: the request comes from
        another site's page, or names another host. 409: there is no camera. 429: too many requests. 503: the camera
        gives no frames.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string, description: The cause and the remedy}
  schemas:
    Result:
      type: object
      required: [image, ms, detections]
      properties:
        image: {enum: [posted, captured]}
        ms: {type: number, description: From decoded pixels to detections}
        time: {type: number, description: "Of a captured picture, in seconds since the epoch"}
        detections: {type: array, items: {$ref: "#/components/schemas/Detection"}}
    Detection:
      type: object
      description: With the service's --intrinsics, it also has a pose in the camera (x right, y down, z forward)
      required: [object, score, x, y, azimuth, elevation, roll, scale, box]
      properties:
        object: {type: string}
        score: {type: number, minimum: 0, maximum: 1}
        x: {type: number}
        y: {type: number}
        azimuth: {type: number}
        elevation: {type: number}
        roll: {type: number}
        scale: {type: number}
        box: {type: array, items: {type: integer}, minItems: 4, maxItems: 4, description: "Left, top, width, height"}
        outline: {type: array, items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}}
        <<: &placed
          <<: &pose
            rotation: {type: array, items: {$ref: "#/components/schemas/Vector"}, minItems: 3, maxItems: 3}
            translation_mm: {$ref: "#/components/schemas/Vector"}
            quaternion_xyzw: {type: array, items: {type: number}, minItems: 4, maxItems: 4}
            uncertainty: {$ref: "#/components/schemas/Uncertainty"}
          grasps: {type: object, additionalProperties: {$ref: "#/components/schemas/Pose"}}
        covariance:
          description: 6x6, of a shift in millimetres and a rotation vector in radians, in the camera's axes
          type: array
          items: {type: array, items: {type: number}, minItems: 6, maxItems: 6}
        alternatives:
          description: Other poses or objects that the picture cannot rule out
          type: array
          items: {$ref: "#/components/schemas/Detection"}
        base: {$ref: "#/components/schemas/InBase"}
    InBase:
      type: object
      description: The same in the robot's base frame. It needs a hand-eye calibration, and for a wrist camera robot_pose
      required: [rotation, translation_mm, quaternion_xyzw]
      properties: *placed
    Pose:
      type: object
      description: A point X of this frame lies at rotation * X + translation_mm. The matrix is in rows
      required: [rotation, translation_mm, quaternion_xyzw]
      properties: *pose
    Uncertainty:
      type: object
      description: Bounds that both errors keep in 95% of detections. Those of the calibrations are not in them
      required: [mm, degrees]
      properties:
        mm: {type: number}
        degrees: {type: number}
    Vector: {type: array, items: {type: number}, minItems: 3, maxItems: 3}
